package muster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/sources"
)

var retryBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 3 * time.Second, Steps: math.MaxInt}

// Bind waits until every member has passed PreBind. Then it has the profile's
// other bind plugins bind the pod, and retries them while the pod keeps its room.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	if c.Role == coordinator.Surplus && c.recall.Err() != nil {
		return fwk.AsStatus(context.Cause(c.recall))
	}
	if c.Role != coordinator.Pinned || c.binding {
		return fwk.NewStatus(fwk.Skip)
	}
	if last := p.coordinator.Prepared(c.Seat); last {
		if err := p.lastLook(ctx, c); err != nil {
			p.coordinator.Abort(c.Seat, err)
		}
		_ = p.coordinator.Enter(c.Seat, launch.Binding) // The barrier reports an abort.
	}
	if err := c.Seat.Launch.AwaitBinding(ctx); err != nil {
		return fwk.NewStatus(fwk.Unschedulable, err.Error())
	}

	c.binding = true
	deadline := time.Now().Add(p.config.Args.BindTimeout)
	for backoff := retryBackoff; ; {
		var status *fwk.Status
		p.lanes.use(func() { status = p.framework.RunBindPlugins(ctx, state, pod, node) })
		if status.IsSuccess() {
			return nil
		}
		c.Seat.BindFailed(status.AsError())
		p.status.Changed(c.Gang)
		select {
		case <-ctx.Done():
			return fwk.AsStatus(ctx.Err())
		case <-time.After(backoff.Step()):
		}
		if bound, err := p.bindingOutcome(pod, node); bound || err != nil {
			return fwk.AsStatus(err)
		}
		if time.Now().After(deadline) {
			p.coordinator.Keep(c.Seat)
			return status
		}
	}
}

// lastLook checks that the gang's objects and nodes are still those that it was
// planned for. Volumes and devices may have taken minutes.
func (p *Plugin) lastLook(ctx context.Context, c *cycle) error {
	ctx, cancel := c.untilRecalled(ctx)
	defer cancel()
	transient := func(err error) bool { return !errors.Is(err, sources.ErrOutdated) && ctx.Err() == nil }
	for _, basis := range c.Seat.Launch.Bases {
		confirm := func() (err error) {
			p.lanes.use(func() { err = p.sources.Confirm(ctx, basis) })
			return err
		}
		if err := retry.OnError(retry.DefaultBackoff, transient, confirm); err != nil {
			return err
		}
	}
	return p.recheck(ctx, c.Seat.Launch.Seats)
}

// bindingOutcome tells from the caches whether a binding took effect although
// its reply was lost, or why there is no use in trying it again.
func (p *Plugin) bindingOutcome(pod *v1.Pod, node string) (bound bool, err error) {
	core := p.config.Informers.Core().V1()
	current, err := core.Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	switch {
	case err != nil || current.UID != pod.UID || current.DeletionTimestamp != nil:
		return false, errors.New("the pod is gone")
	case current.Spec.NodeName == node:
		return true, nil
	case current.Spec.NodeName != "":
		return false, fmt.Errorf("someone else has bound the pod to node %s", current.Spec.NodeName)
	}
	_, err = core.Nodes().Lister().Get(node)
	return false, err
}

// PostBind records a member's binding. The last one starts the gang.
func (p *Plugin) PostBind(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	p.lull.Busy()
	switch c := cycleOf(state); c.Role {
	case coordinator.Pinned:
		p.coordinator.Bound(c.Seat)
	case coordinator.Surplus:
		p.coordinator.Arrive(pod, node)
	}
}
