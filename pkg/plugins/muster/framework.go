package muster

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/coordinator"
)

// frameworkWrapper is one of Muster's profiles. Its Scheduled Events wait for a pause in the bindings.
type frameworkWrapper struct {
	framework.Framework
	recorder events.EventRecorderLogger
	engine   *Engine
}

func (f frameworkWrapper) EventRecorder() events.EventRecorderLogger { return f.recorder }

// RunPreFilterPlugins spares each member of a gang a look at the pods of every node.
func (f frameworkWrapper) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	if f.engine.coordinator.IsMember(pod) {
		return f.engine.planner[f.ProfileName()].PreFilter(ctx, state, pod)
	}
	return f.Framework.RunPreFilterPlugins(ctx, state, pod)
}

// RunPreBindPlugins does not fail while it is in doubt whether the pod's devices have been allocated.
func (f frameworkWrapper) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	status := f.preBind(ctx, state, pod, node)
	if !status.IsSuccess() {
		f.engine.awaitClaims(ctx, pod)
	}
	return status
}

// preBind ends when a member is cancelled. A volume that never comes
// would keep its pod's room for minutes more.
func (f frameworkWrapper) preBind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	ctx, cancel := c.untilCancelled(ctx)
	defer cancel()
	if c.Task == coordinator.Pinned {
		c.Assignment.BeganPreBind = true
		if c.Assignment.Claims.SharesDevice {
			return f.preBindSerially(ctx, state, pod, node, &c.Attempt.SharedDevices)
		}
	}
	return f.Framework.RunPreBindPlugins(ctx, state, pod, node)
}

// preBindSerially lets one member at a time add itself to a shared claim, since each
// gives up after a few conflicts. Their volumes are still prepared side by side.
func (f frameworkWrapper) preBindSerially(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string, shared *sync.Mutex) *fwk.Status {
	skipped, devices, others := state.GetSkipPreBindPlugins(), sets.New(names.DynamicResources), sets.New[string]()
	for _, plugin := range f.ListPlugins().PreBind.Enabled {
		others.Insert(plugin.Name)
	}
	state.SetSkipPreBindPlugins(others.Difference(devices).Union(skipped))
	shared.Lock()
	status := f.Framework.RunPreBindPlugins(ctx, state, pod, node)
	shared.Unlock()
	if !status.IsSuccess() {
		return status
	}
	state.SetSkipPreBindPlugins(devices.Union(skipped))
	return f.Framework.RunPreBindPlugins(ctx, state, pod, node)
}

func (c *cycle) untilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.cancelled == nil {
		return ctx, func() {}
	}
	return withCancelFrom(ctx, c.cancelled)
}

// withCancelFrom returns a context that also ends when another does, with that one's cause.
func withCancelFrom(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
