package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/usage"
	"muster.dev/muster/pkg/gang"
)

// attachOrder sets up what the arguments say of who is served first.
func (e *Engine) attachOrder(ctx context.Context) (err error) {
	e.meter = &usage.Meter{Args: e.config.Args, Devices: e.devices, Nodes: e.config.Informers.Core().V1().Nodes().Lister()}
	e.order = order.Order{Queue: e.config.Args.Queue, Accelerators: e.meter.Accelerators}
	o := queueOrder{Engine: e}
	if e.order.IsFair() {
		o.fair, err = e.newFairShare(ctx)
		e.order.Share = o.fair.shareOf
	}
	if !e.order.IsByAge() {
		e.queue.UseOrder(o)
	}
	e.coordinator.UseOrder(e.order)
	return err
}

// queueOrder is the gated queue's Order.
type queueOrder struct {
	*Engine
	// fair is nil without fair sharing.
	fair *fairShare
}

// Rank exempts the members of a gang that is starting, whose room is taken already.
func (o queueOrder) Rank(pod *v1.Pod) (gang.Rank, bool) {
	return o.ranks.of(&framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}}), !o.ours(pod) || o.coordinator.IsStarting(pod)
}

func (o queueOrder) Places() map[string]int {
	if o.fair == nil {
		return nil
	}
	return o.fair.Places()
}

// isOvertaken reports whether a pod should go back to the queue before it takes room that was freed for another.
// That happens when a job ends pod by pod, while the gangs that its first pods have woken are still being planned, and when nodes come.
func (e *Engine) isOvertaken(pod *v1.Pod) bool {
	if e.order.IsByAge() && !e.nodeCame.Load() || e.coordinator.IsStarting(pod) {
		return false
	}
	nodeCame := e.nodeCame.Swap(false)
	e.coordinator.AwaitFreed()
	if nodeCame && len(e.queue.PodsInActiveQ()) > 0 {
		return true
	}
	return !e.order.IsByAge() && e.queue.IsOvertaken()
}
