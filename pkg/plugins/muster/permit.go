package muster

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/coordinator"
)

// maxPermitWait is the framework's own limit. The coordinator ends a wait long before.
const maxPermitWait = 15 * time.Minute

// Permit holds each member until all have reserved their nodes, because what
// PreBind does to volumes and devices cannot be undone.
func (p *Plugin) Permit(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) (*fwk.Status, time.Duration) {
	p.quiet.Busy()
	c := cycleOf(state)
	switch c.Task {
	case coordinator.Plain:
		p.coordinator.Assumed(c.Gang, node)
	case coordinator.Surplus:
		c.cancelled = p.coordinator.SurplusPermitted(pod, node)
		p.activate(ctx, p.alike.remove(pod.UID))
	}
	if c.Task != coordinator.Pinned {
		if p.holds.Backfills(node, c.Requester) {
			c.backfillDeadline = c.Ends
		}
		p.pauseFor = p.aloneSlots
		return nil, 0
	}
	c.Assignment.State, c.cancelled, c.backfillDeadline = p.profile().StateToKeep(state), c.Attempt.Aborted(), c.Attempt.Promise
	switch last := p.coordinator.Reserved(c.Assignment); {
	case c.Assignment.Claims.Leads:
		// The members after it cannot pass their Filters until it has prepared the claim that they share.
		// The barrier still holds it.
		return nil, 0
	case !last:
		return fwk.NewStatus(fwk.Wait), maxPermitWait
	}

	// This member has just passed its Filters; the others' nodes may have changed since they did.
	waiting := c.Attempt.Seats[:len(c.Attempt.Seats)-1]
	if err := p.recheck(ctx, waiting); err != nil {
		p.coordinator.Abort(c.Assignment, err)
	}
	if err := p.coordinator.Enter(c.Assignment, attempt.Preparing); err != nil {
		return fwk.NewStatus(fwk.Unschedulable, err.Error()), 0
	}
	p.pauseFor = p.bindSlots
	for _, assignment := range waiting {
		if member := p.framework.GetWaitingPod(assignment.Pod.Pod.UID); member != nil {
			member.Allow(Name)
		}
	}
	return nil, 0
}

func (p *Plugin) recheck(ctx context.Context, assignments []*coordinator.Assignment) error {
	for _, assignment := range assignments {
		pod := assignment.Pod.Pod
		if status := p.planner[pod.Spec.SchedulerName].StillFits(ctx, p.scheduler.Cache, assignment.State, pod); !status.IsSuccess() {
			return fmt.Errorf("node %s changed after it was planned for pod %s: %s", assignment.Node(), pod.Name, status.Message())
		}
	}
	return nil
}
