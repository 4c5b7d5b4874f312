package muster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/launch"
)

var bindBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 3 * time.Second, Steps: math.MaxInt}

// abortablePreBind is a profile whose PreBind ends when the member's launch is
// aborted. A volume that never comes would keep its pod's room for minutes more.
type abortablePreBind struct{ framework.Framework }

func (f abortablePreBind) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if c := cycleOf(state); c.Role == coordinator.Pinned {
		var cancel context.CancelFunc
		ctx, cancel = c.Seat.Launch.UntilAborted(ctx)
		defer cancel()
	}
	return f.Framework.RunPreBindPlugins(ctx, state, pod, node)
}

// Bind waits until every member has passed PreBind. Then it has the profile's
// other bind plugins bind the pod, for as long as that takes.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	if c.Role != coordinator.Pinned || c.binding {
		return fwk.NewStatus(fwk.Skip)
	}
	if last := c.Seat.Advance(launch.Prepared); last {
		if err := p.sources.Confirm(ctx, c.Seat.Launch.Tally.Declaration.Basis); err != nil {
			p.coordinator.Abort(c.Seat, err)
		}
		_ = p.coordinator.Enter(c.Seat, launch.Binding) // The barrier reports an abort.
	}
	if err := c.Seat.Launch.AwaitBinding(ctx); err != nil {
		return fwk.NewStatus(fwk.Unschedulable, err.Error())
	}

	c.binding = true
	deadline := time.Now().Add(p.config.Args.BindTimeout)
	for backoff := bindBackoff; ; {
		status := p.framework.RunBindPlugins(ctx, state, pod, node)
		if status.IsSuccess() || time.Now().After(deadline) {
			return status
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
	}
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
func (p *Plugin) PostBind(_ context.Context, state fwk.CycleState, _ *v1.Pod, _ string) {
	if c := cycleOf(state); c.Role == coordinator.Pinned {
		p.coordinator.Bound(c.Seat)
	}
}
