package dryrun

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/whatif"
)

// Result is what the scheduler would find for a gang now.
type Result struct {
	// Room has a plan if the gang would start: at once, or when the pods that are Leaving have left.
	clusterview.Room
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
	p := s.beginPlan(g)
	outcome, err := s.search(ctx, p.request)
	if err != nil || outcome.Plan != nil {
		return Result{Room: clusterview.Room{Plan: outcome.Plan}}, err
	}
	preview, err := s.wouldPreempt(ctx, p, outcome)
	return Result{Room: preview.Room, Wait: p.machine.Explain(p.FindPlan, outcome.Wait, outcome.ExpectedDevices)}, err
}

// Soonest returns the room that running pods are likely to leave first to a gang that has a goal.
func (s *Scheduler) Soonest(ctx context.Context, g *snapshot.Gang) (clusterview.Room, error) {
	preview, err := s.wouldReserve(ctx, s.beginPlan(g))
	return preview.Room, err
}
