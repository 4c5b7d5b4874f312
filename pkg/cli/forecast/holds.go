package forecast

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/cli/survey"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/holds"
)

// deriveHolds finds room again for the gangs whose pods say that they have some.
// A preemptor that is a plain pod has a nominated node, which plans heed by themselves.
func (f *Forecast) deriveHolds(ctx context.Context) error {
	for _, g := range f.census.Queue() {
		purpose, find := contention.Reservation, f.arbiter.WouldReserve
		if state := g.State(); state == survey.Preempting {
			purpose, find = contention.Preemption, f.arbiter.WouldPreempt
		} else if state != survey.Reserving {
			continue
		}
		room, err := find(ctx, f.claim(g))
		if err != nil {
			return err
		}
		claim := &contention.Claim{Purpose: purpose, Gang: g.ID, Rank: g.Rank(), Until: room.Until, SparesQueued: !f.cluster.Rules.Args.Reservation.IncludeKueue}
		for _, pod := range room.Plan {
			f.Holds.Add(holds.Hold{Pod: pod, Claim: claim})
		}
	}
	return nil
}

// Rivals returns the pods and the holds on the nodes that a gang with a goal could use, were they empty.
func (f *Forecast) Rivals(ctx context.Context, g *survey.Gang) (pods []*v1.Pod, held []holds.Hold, err error) {
	c := f.claim(g)
	suitable, err := f.suitable(ctx, c.Request)
	for _, node := range suitable {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); f.census.User(pod) != g.ID && !isDaemon(pod) {
				pods = append(pods, pod)
			}
		}
		held = append(held, f.Holds.On(node.Node().Name, c.Seeker)...)
	}
	return pods, held, err
}
