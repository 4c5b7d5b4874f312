package dryrun

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// Admission is how a gang would start.
type Admission struct {
	// Placed are the members that would get a node, and have it set.
	Placed  []*v1.Pod
	Victims []*v1.Pod
	// Wait, unless zero, says why the gang would not get its minimum.
	Wait gang.Wait
}

// Admit starts a gang in the dry run, so that later plans find its room taken.
func (s *Scheduler) Admit(ctx context.Context, g *snapshot.Gang) (Admission, error) {
	return s.admit(ctx, g, s.Plan)
}

func (s *Scheduler) admit(ctx context.Context, g *snapshot.Gang, plan func(context.Context, *snapshot.Gang) (Result, error)) (a Admission, err error) {
	// First comes the minimum, and then one more of the gang's groups or units for as long as any fits.
	started := g.Tally().HasMinimum
	for !started || g.Tally().Goal != nil && !g.Plain {
		p, err := plan(ctx, g)
		if err != nil || p.Plan == nil && !started {
			return Admission{Wait: p.Wait}, err
		}
		if p.Plan == nil {
			break
		}
		if !started && g.Activity() == lifecycle.Reserved {
			s.vacancies++
		}
		s.hold(g.ID, nil)
		if err := s.place(ctx, p.Gone(), p.Placed()); err != nil {
			return a, err
		}
		a.Placed = append(a.Placed, slices.DeleteFunc(p.Placed(), placeholder.Is)...)
		a.Victims = append(a.Victims, p.Victims...)
		started = true
	}
	return a, nil
}

// AdmitSurplus places the members above a gang's minimum, until one finds no room.
func (s *Scheduler) AdmitSurplus(ctx context.Context, g *snapshot.Gang) (placed []*v1.Pod, err error) {
	tally := g.Tally()
	if !tally.RelaxAt.IsZero() && !tally.RelaxAt.After(time.Now()) {
		tally = tally.Relaxed()
	}
	pending := g.Pending()
	held := s.Holds.Barring(g.Requester(pending))
	for _, pod := range pending {
		anchors, surplus := tally.Surplus[pod.UID]
		if !surplus {
			continue
		}
		outcome, err := s.search(ctx, whatif.Request{
			Tally:   gang.Tally{Goal: gang.GoalOfOne(pod.UID, anchors), Need: 1, ByRank: g.Tally().ByRank},
			Pending: []*v1.Pod{pod}, Held: held, Budget: s.cluster.Rules.Args.SearchBudget,
		})
		if err != nil || outcome.Plan == nil {
			return placed, err
		}
		if err := s.place(ctx, nil, []*v1.Pod{outcome.Plan[0].Pod}); err != nil {
			return placed, err
		}
		placed = append(placed, outcome.Plan[0].Pod)
	}
	return placed, nil
}

// HasPlaced reports whether a pod is on its node only in the dry run.
func (s *Scheduler) HasPlaced(pod *v1.Pod) bool {
	return slices.ContainsFunc(s.placed, func(placed *v1.Pod) bool { return placed.UID == pod.UID })
}
