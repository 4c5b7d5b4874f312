package forecast

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/cli/survey"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/standin"
	"muster.dev/muster/pkg/whatif"
)

// Prospect is what the scheduler would find for a gang now.
type Prospect struct {
	// Room has a plan if the gang would start: at once, or when the pods that are Leaving have left.
	arbiter.Room
	// Wait says why it does not fit the room that is free.
	Wait gang.Wait
}

// Placed returns the pods of the plan, with their nodes set.
func (p Prospect) Placed() (pods []*v1.Pod) {
	for _, planned := range p.Plan {
		pods = append(pods, planned.Pod)
	}
	return pods
}

// Gone returns the pods that must go for the plan, each once.
func (p Prospect) Gone() []*v1.Pod {
	gone := slices.Clone(p.Victims)
	for _, pod := range p.Leaving {
		if !slices.ContainsFunc(p.Victims, func(victim *v1.Pod) bool { return victim.UID == pod.UID }) {
			gone = append(gone, pod)
		}
	}
	return gone
}

// claim is for a gang that has a goal.
func (f *Forecast) claim(g *survey.Gang) arbiter.Claimant {
	pending := g.Goal()
	c := arbiter.Claimant{Seeker: g.Seeker(pending), Plain: g.Plain}
	c.Request = whatif.Request{Tally: g.Tally(), Pending: pending, Held: f.Holds.Barring(c.Seeker), Budget: f.cluster.Rules.Args.SearchBudget}
	if c.Tally.Declaration.Room != nil && c.Tally.Placed == 0 {
		c.Tally.Goal, c.Pending = standin.Join(c.Tally, pending)
	}
	return c
}

// search plans to the end, where the scheduler would go on in a later cycle.
func (f *Forecast) search(ctx context.Context, req whatif.Request) (whatif.Outcome, error) {
	for {
		outcome, err := f.planner.Plan(ctx, req)
		if err != nil || outcome.Plan != nil || outcome.Rest == (placement.Cursor{}) {
			return outcome, err
		}
		req.Resume = outcome.Rest
	}
}

// Plan looks for room for what a gang has to start next.
func (f *Forecast) Plan(ctx context.Context, g *survey.Gang) (Prospect, error) {
	if tally := g.Tally(); tally.Goal == nil {
		return Prospect{Wait: tally.Wait}, nil
	}
	c := f.claim(g)
	outcome, err := f.search(ctx, c.Request)
	p := Prospect{Room: arbiter.Room{Plan: outcome.Plan}, Wait: outcome.Wait}
	if err != nil || p.Wait.Reason != gang.NoRoom || c.Tally.HasMinimum {
		return p, err
	}
	if slices.ContainsFunc(c.Pending, standin.Is) {
		p.Wait = gang.Waitf(gang.NoRoom, "there is no room for its minResources (%s)", standin.Describe(c.Tally.Declaration.Room))
	}
	p.Room, err = f.arbiter.WouldPreempt(ctx, c)
	return p, err
}

// Soonest returns the room that running pods are likely to leave first to a gang that has a goal.
func (f *Forecast) Soonest(ctx context.Context, g *survey.Gang) (arbiter.Room, error) {
	return f.arbiter.WouldReserve(ctx, f.claim(g))
}
