package dryrun

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/whatif"
)

// deriveHolds plans again the holds of the gangs whose pods say that they preempt or have a reservation.
// A preemptor that is a plain pod needs no hold: it has a nominated node, which plans already respect.
func (s *Scheduler) deriveHolds(ctx context.Context) (err error) {
	if err := s.restoreHolds(ctx); err != nil {
		return err
	}
	queue := s.gangSet.Queue()
	for _, pod := range s.gangSet.Pods {
		if pod.Spec.NodeName == "" && s.cluster.Ours(pod) {
			if g := s.gangSet.Of(pod); g.Plain && g.Tally().Goal != nil && g.Activity() == lifecycle.Reserved {
				queue = append(queue, g)
			}
		}
	}
	slices.SortStableFunc(queue, snapshot.ByRank)
	for _, g := range queue {
		var preview clusterview.Preview
		switch g.Activity() {
		case lifecycle.Preempting:
			preview, err = s.wouldPreempt(ctx, s.beginPlan(g), whatif.Outcome{Wait: gang.Wait{Reason: gang.NoRoom}})
		case lifecycle.Reserved:
			preview, err = s.wouldReserve(ctx, s.beginPlan(g))
		}
		if err != nil {
			return err
		}
		s.Holds.Change(nil, preview.Holds)
	}
	return nil
}

// Competitors returns the pods and the holds on the nodes that a gang with a goal could use, were they empty.
func (s *Scheduler) Competitors(ctx context.Context, g *snapshot.Gang) (pods []*v1.Pod, held []holds.Hold, err error) {
	p := s.beginPlan(g)
	suitable, err := s.suitable(ctx, p.request)
	for _, node := range suitable {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); s.gangSet.User(pod) != g.ID && !preemption.IsDaemon(pod) {
				pods = append(pods, pod)
			}
		}
		held = append(held, s.Holds.On(node.Node().Name, p.Requester)...)
	}
	return pods, held, err
}
