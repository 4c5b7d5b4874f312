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

// amended is a profile whose Scheduled Events go through the outbox.
type amended struct {
	framework.Framework
	recorder events.EventRecorderLogger
}

func (f amended) EventRecorder() events.EventRecorderLogger { return f.recorder }

// RunPreBindPlugins ends when a member is recalled. A volume that never comes
// would keep its pod's room for minutes more.
func (f amended) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	ctx, cancel := c.untilRecalled(ctx)
	defer cancel()
	if c.Role == coordinator.Pinned {
		c.Seat.BeganPreBind = true
		if c.Seat.Claims.SharesDevice {
			return f.preBindInTurn(ctx, state, pod, node, &c.Seat.Launch.SharedDevices)
		}
	}
	return f.Framework.RunPreBindPlugins(ctx, state, pod, node)
}

// preBindInTurn lets one member at a time add itself to a shared claim, since each
// gives up after a few conflicts. Their volumes are still prepared side by side.
func (f amended) preBindInTurn(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string, turn *sync.Mutex) *fwk.Status {
	skipped, devices, others := state.GetSkipPreBindPlugins(), sets.New(names.DynamicResources), sets.New[string]()
	for _, plugin := range f.ListPlugins().PreBind.Enabled {
		others.Insert(plugin.Name)
	}
	state.SetSkipPreBindPlugins(others.Difference(devices).Union(skipped))
	turn.Lock()
	status := f.Framework.RunPreBindPlugins(ctx, state, pod, node)
	turn.Unlock()
	if !status.IsSuccess() {
		return status
	}
	state.SetSkipPreBindPlugins(devices.Union(skipped))
	return f.Framework.RunPreBindPlugins(ctx, state, pod, node)
}

func (c *cycle) untilRecalled(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.recall == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.recall, func() { cancel(context.Cause(c.recall)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
