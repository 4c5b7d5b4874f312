package arbiter

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
)

const reservedNote = "room is reserved for it as running pods end"

// SaysReserved reports whether the message of a pending member tells of its gang's own reservation.
func SaysReserved(message string) bool {
	return strings.Contains(strings.ToLower(message), reservedNote)
}

// Room is where a claimant could go once other pods have left. Without a Plan there is none.
type Room struct {
	Plan []*framework.PodInfo
	// Leaving are the pods that a preemption waits for, and Victims those that it has yet to evict.
	Leaving, Victims []*v1.Pod
	// Forecast is set for a reservation.
	contention.Forecast
}

// WouldPreempt returns the room that a first round would free. It holds and evicts nothing.
func (a *Arbiter) WouldPreempt(ctx context.Context, c Claimant) (Room, error) {
	nodes, err := a.Planner.Nodes(c.Request)
	if err != nil || !a.enabled() {
		return Room{}, err
	}
	c.warrant = a.warrant(c, a.mayReserve(c))
	chosen, err := a.pick(ctx, &suit{id: c.Gang}, c, nodes)
	room := Room{Plan: chosen.plan, Victims: chosen.victims}
	for _, t := range chosen.awaited {
		room.Leaving = append(room.Leaving, t.Pod)
	}
	return room, err
}

// WouldReserve returns the room that a reservation would take, were it due. It holds nothing.
func (a *Arbiter) WouldReserve(ctx context.Context, c Claimant) (Room, error) {
	c.warrant = a.warrant(c, true)
	return a.soonest(ctx, c)
}
