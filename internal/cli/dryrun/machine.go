package dryrun

import (
	"context"
	"time"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// planning is the scheduler's own state machine, brought to where it asks for a gang's plan.
type planning struct {
	lifecycle.FindPlan
	request whatif.Request
	machine *lifecycle.Machine
	plain   bool
}

// beginPlan is for a gang that has a goal. Each plan has a machine of its own, so that no answer depends on an earlier question.
func (s *Scheduler) beginPlan(g *snapshot.Gang) planning {
	args, gangs, now := s.argsFor(g.Rank()), clusterview.Gangs{}, time.Now()
	if g.Activity() == lifecycle.Provisioning {
		args.Autoscaling.Mode = config.Enabled // Its pods say so, whichever configuration has been read.
	}
	m := lifecycle.New(args, gangs)
	m.UseOrder(s.gangSet.Order)
	add := func(g *snapshot.Gang) {
		gangs[g.ID] = g.Members()
		m.Step(now, lifecycle.GangChanged{Gang: g.ID})
	}
	// Drivers start alone one at a time, and some of the pods that they expect may exist.
	if g.Tally().Expects {
		for _, other := range s.gangSet.Gangs {
			if other != g && isStaged(other) {
				add(other)
			}
		}
	}
	add(g)
	pod := g.Goal()[0].UID
	m.Step(now, lifecycle.Resync{})
	m.Step(now, lifecycle.GatesChecked{Gang: g.ID, Pod: pod})
	plan := lifecycle.ReplyIn(m.Step(now, lifecycle.CycleBegan{Gang: g.ID, Pod: pod})).(lifecycle.FindPlan)
	plan.Rank = g.Rank()
	return planning{FindPlan: plan, request: clusterview.Request(plan, &s.Holds, args), machine: m, plain: g.Plain}
}

// argsFor leaves of preemption.delay what a gang has yet to wait. A new machine would count it from now.
func (s *Scheduler) argsFor(rank gang.Rank) *config.MusterArgs {
	args := *s.cluster.Rules.Args
	args.Preemption.Delay -= min(max(time.Since(rank.Created), 0), args.Preemption.Delay)
	return &args
}

func isStaged(g *snapshot.Gang) bool { return g.Tally().Expects || g.Tally().Declaration.Set != "" }

// restoreHolds finds the room of expected pods, as a new leader does.
func (s *Scheduler) restoreHolds(ctx context.Context) error {
	args, gangs, now := s.cluster.Rules.Args, clusterview.Gangs{}, time.Now()
	m := lifecycle.New(args, gangs)
	send := func(event lifecycle.Event) lifecycle.Reply {
		effects := m.Step(now, event)
		for _, effect := range effects {
			if change, ok := effect.(lifecycle.ChangeHolds); ok {
				s.Holds.Change(change.Release, change.Hold)
			}
		}
		return lifecycle.ReplyIn(effects)
	}
	for _, g := range s.gangSet.Gangs {
		if isStaged(g) {
			gangs[g.ID] = g.Members()
			send(lifecycle.GangChanged{Gang: g.ID})
		}
	}
	send(lifecycle.Resync{})
	return s.views.RestoreHolds(ctx, args, m.DriversToRestore(), send)
}

func (s *Scheduler) wouldPreempt(ctx context.Context, p planning, outcome whatif.Outcome) (clusterview.Preview, error) {
	if p.plain {
		event := lifecycle.PodUnschedulable{Requester: p.Requester, Tally: p.Tally, Pods: p.Pods, Plain: true}
		return s.views.WouldPreempt(ctx, lifecycle.New(s.argsFor(p.Rank), clusterview.Gangs{}), event, p.request)
	}
	return s.views.WouldPreempt(ctx, p.machine, clusterview.PlanFailed(p.Gang, outcome, 0, nil), p.request)
}

func (s *Scheduler) wouldReserve(ctx context.Context, p planning) (clusterview.Preview, error) {
	return s.views.WouldReserve(ctx, *s.cluster.Rules.Args, p.Requester, p.request)
}
