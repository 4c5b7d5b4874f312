package muster

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/launch"
)

// longestWait is the framework's own limit. The coordinator ends a wait long before.
const longestWait = 15 * time.Minute

// Permit holds each member until all have reserved their nodes, because what
// PreBind does to volumes and devices cannot be undone.
func (p *Plugin) Permit(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) (*fwk.Status, time.Duration) {
	p.lull.Busy()
	c := cycleOf(state)
	switch c.Role {
	case coordinator.Plain:
		p.arbiter.Suspend(c.Gang)
	case coordinator.Surplus:
		c.recall = p.coordinator.Depart(pod)
	}
	if c.Role != coordinator.Pinned {
		if p.holds.Backfills(node, c.Seeker) {
			c.promise = c.Ends
		}
		return nil, 0
	}
	c.Seat.State, c.recall, c.promise = state.Clone(), c.Seat.Launch.Aborted(), c.Seat.Launch.Promise
	switch last := p.coordinator.Reserved(c.Seat); {
	case c.Seat.Claims.Leads:
		// The members after it need its claim to be settled. The barrier still holds it.
		return nil, 0
	case !last:
		return fwk.NewStatus(fwk.Wait), longestWait
	}

	// This member has just passed its Filters; the others' nodes may have changed since they did.
	waiting := c.Seat.Launch.Seats[:len(c.Seat.Launch.Seats)-1]
	if err := p.recheck(ctx, waiting); err != nil {
		p.coordinator.Abort(c.Seat, err)
	}
	if err := p.coordinator.Enter(c.Seat, launch.Preparing); err != nil {
		return fwk.NewStatus(fwk.Unschedulable, err.Error()), 0
	}
	p.launched = true
	for _, seat := range waiting {
		if member := p.framework.GetWaitingPod(seat.Pod.Pod.UID); member != nil {
			member.Allow(Name)
		}
	}
	return nil, 0
}

func (p *Plugin) recheck(ctx context.Context, seats []*launch.Seat) error {
	for _, seat := range seats {
		pod := seat.Pod.Pod
		if status := p.planner[pod.Spec.SchedulerName].StillFits(ctx, p.scheduler.Cache, seat.State, pod); !status.IsSuccess() {
			return fmt.Errorf("node %s changed after it was planned for pod %s: %s", seat.Node(), pod.Name, status.Message())
		}
	}
	return nil
}
