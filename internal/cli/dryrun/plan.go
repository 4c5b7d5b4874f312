package dryrun

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/whatif"
)

// Result is what the scheduler would find for a gang now.
type Result struct {
	// Room has a plan if the gang would start: at once, or when the pods that are Leaving have left.
	arbiter.Room
	// Wait says why it does not fit the room that is free.
	Wait gang.Wait
}

// Placed returns the pods of the plan, with their nodes set.
func (r Result) Placed() (pods []*v1.Pod) {
	for _, planned := range r.Plan {
		pods = append(pods, planned.Pod)
	}
	return pods
}

// Gone returns the pods that must go for the plan, each once.
func (r Result) Gone() []*v1.Pod {
	gone := slices.Clone(r.Victims)
	for _, pod := range r.Leaving {
		if !slices.ContainsFunc(r.Victims, func(victim *v1.Pod) bool { return victim.UID == pod.UID }) {
			gone = append(gone, pod)
		}
	}
	return gone
}

// preemptor returns the request for room of a gang that has a goal.
func (s *Scheduler) preemptor(g *snapshot.Gang) arbiter.Claimant {
	pending := g.Goal()
	c := arbiter.Claimant{Seeker: g.Requester(pending), Plain: g.Plain}
	c.Request = whatif.Request{Tally: g.Tally(), Pending: pending, Held: s.Holds.Barring(c.Seeker), Budget: s.cluster.Rules.Args.SearchBudget}
	if c.Tally.Declaration.Room != nil && c.Tally.Placed == 0 {
		c.Tally.Goal, c.Pending = placeholder.Join(c.Tally, pending)
	}
	return c
}

// search plans until it has an answer, where the scheduler would stop at its budget and resume in a later cycle.
func (s *Scheduler) search(ctx context.Context, req whatif.Request) (whatif.Outcome, error) {
	for {
		outcome, err := s.planner.Plan(ctx, req)
		if err != nil || outcome.Plan != nil || outcome.Rest == (placement.Cursor{}) {
			return outcome, err
		}
		req.Resume = outcome.Rest
	}
}

// Plan looks for room for what a gang has to start next.
func (s *Scheduler) Plan(ctx context.Context, g *snapshot.Gang) (Result, error) {
	if tally := g.Tally(); tally.Goal == nil {
		return Result{Wait: tally.Wait}, nil
	}
	c := s.preemptor(g)
	outcome, err := s.search(ctx, c.Request)
	p := Result{Room: arbiter.Room{Plan: outcome.Plan}, Wait: outcome.Wait}
	if err != nil || p.Wait.Reason != gang.NoRoom || c.Tally.HasMinimum {
		return p, err
	}
	if slices.ContainsFunc(c.Pending, placeholder.Is) {
		p.Wait = gang.Waitf(gang.NoRoom, "there is no room for its minResources (%s)", gang.DescribeResources(c.Tally.Declaration.Room))
	}
	p.Room, err = s.arbiter.WouldPreempt(ctx, c)
	return p, err
}

// Soonest returns the room that running pods are likely to leave first to a gang that has a goal.
func (s *Scheduler) Soonest(ctx context.Context, g *snapshot.Gang) (arbiter.Room, error) {
	return s.arbiter.WouldReserve(ctx, s.preemptor(g))
}
