package dryrun

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/holds"
)

// deriveHolds plans again the holds of the gangs whose pods say that they preempt or have a reservation.
// A preemptor that is a plain pod needs no hold: it has a nominated node, which plans already respect.
func (s *Scheduler) deriveHolds(ctx context.Context) error {
	for _, g := range s.gangSet.Queue() {
		purpose, find := contention.Reservation, s.arbiter.WouldReserve
		if state := g.State(); state == snapshot.Preempting {
			purpose, find = contention.Preemption, s.arbiter.WouldPreempt
		} else if state != snapshot.Reserving {
			continue
		}
		room, err := find(ctx, s.preemptor(g))
		if err != nil {
			return err
		}
		terms := &contention.HoldTerms{Purpose: purpose, Gang: g.ID, Rank: g.Rank(), Until: room.Until, SparesQueued: !s.cluster.Rules.Args.Reservation.IncludeKueue}
		for _, pod := range room.Plan {
			s.Holds.Add(holds.Hold{Pod: pod, Claim: terms})
		}
	}
	return nil
}

// Competitors returns the pods and the holds on the nodes that a gang with a goal could use, were they empty.
func (s *Scheduler) Competitors(ctx context.Context, g *snapshot.Gang) (pods []*v1.Pod, held []holds.Hold, err error) {
	c := s.preemptor(g)
	suitable, err := s.suitable(ctx, c.Request)
	for _, node := range suitable {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); s.gangSet.User(pod) != g.ID && !arbiter.IsDaemon(pod) {
				pods = append(pods, pod)
			}
		}
		held = append(held, s.Holds.On(node.Node().Name, c.Seeker)...)
	}
	return pods, held, err
}
