package muster

import (
	"context"
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/relist"
	"muster.dev/muster/pkg/status"
)

// cacheWrapper sees pods and nodes change in step with the scheduler's view of
// them. Muster's own handler of the same watch may be ahead of that, or behind.
type cacheWrapper struct {
	cache.Cache
	engine *Engine
}

// RemovePod lets a member's room be held before it is free.
func (c cacheWrapper) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	if !c.engine.order.IsByAge() {
		// The scheduler wakes those that wait too, but a cycle that began in between could take the room out of order.
		defer c.engine.coordinator.Freeing()()
		defer c.engine.queue.MoveAllToActiveOrBackoffQueue(logger, framework.EventAssignedPodDelete, pod, nil, nil)
	}
	if pod.Spec.NodeName != "" {
		c.engine.coordinator.MemberLeaving(pod, relist.Stale(pod))
	} else if assumed, err := c.GetPod(pod); err == nil { // The watch has missed both its binding and its end.
		placed := *pod
		placed.Spec.NodeName = assumed.Spec.NodeName
		c.engine.coordinator.MemberLeaving(&placed, relist.Stale(pod))
	}
	return c.Cache.RemovePod(logger, pod)
}

// RemoveAssumedPod does the same for one that is deleted on its way, since its siblings may be bound.
func (c cacheWrapper) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	c.engine.coordinator.MemberLeaving(pod, relist.Stale(pod))
	return c.Cache.RemoveAssumedPod(logger, pod)
}

// AssumePod notes the pod's priority.
func (c cacheWrapper) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	c.engine.lowest.note(pod)
	return c.Cache.AssumePod(logger, pod)
}

// AddNode lets room be held on a new node before anyone can take it.
func (c cacheWrapper) AddNode(logger klog.Logger, node *v1.Node) {
	defer c.engine.changeNode(logger, nil, node, fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add})()
	c.Cache.AddNode(logger, node)
}

// UpdateNode tells the gangs that are freeing room on a node that it may no longer suit them.
func (c cacheWrapper) UpdateNode(logger klog.Logger, old, node *v1.Node) {
	if changes := framework.NodeSchedulingPropertiesChange(node, old); len(changes) > 0 {
		defer c.engine.changeNode(logger, old, node, changes...)()
		defer c.engine.coordinator.NodeChanged(node.Name)
	}
	c.Cache.UpdateNode(logger, old, node)
}

// RemoveNode does the same for a node that is gone.
func (c cacheWrapper) RemoveNode(logger klog.Logger, node *v1.Node) error {
	defer c.engine.coordinator.NodeChanged(node.Name)
	return c.Cache.RemoveNode(logger, node)
}

// UpdatePod does the same for a pod that is resized or relabelled. Its deletion raises its generation too, but takes no room.
func (c cacheWrapper) UpdatePod(logger klog.Logger, old, pod *v1.Pod) error {
	if pod.DeletionTimestamp == nil && (pod.Generation != old.Generation || !maps.Equal(pod.Labels, old.Labels)) {
		defer c.engine.coordinator.NodeChanged(pod.Spec.NodeName)
	}
	return c.Cache.UpdatePod(logger, old, pod)
}

// AddPod does the same for a pod that is bound, and counts the held room that other schedulers take.
func (c cacheWrapper) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.engine.coordinator.NodeChanged(pod.Spec.NodeName)
	c.engine.lowest.note(pod)
	if preemption.IsDaemon(pod) {
		defer c.engine.daemons.Sync(pod.Spec.NodeName)
	}
	if c.engine.ours(pod) {
		return c.Cache.AddPod(logger, pod)
	}
	held := c.engine.holds.Of(pod.Spec.NodeName)
	before := c.engine.idle(held)
	err := c.Cache.AddPod(logger, pod)
	after, lost := c.engine.idle(held), sets.New[contention.Purpose]()
	for use, amount := range before {
		if after[use] < amount && (use.Purpose != contention.Daemon || !preemption.IsDaemon(pod)) {
			lost.Insert(use.Purpose)
		}
	}
	for purpose := range lost {
		status.HoldsLost.WithLabelValues(string(purpose)).Inc()
	}
	return err
}

// idle measures the free room in the holds of some nodes.
func (e *Engine) idle(byNode ...[]holds.Hold) map[holds.Use]float64 {
	idle := map[holds.Use]float64{}
	view := sync.OnceValues(func() (*devices.View, error) { return e.devices.NewView(context.Background()) })
	for _, held := range byNode {
		if len(held) == 0 {
			continue
		}
		if node, err := e.scheduler.Cache.GetNode(held[0].Node()); err == nil && node.Node() != nil {
			holds.AddIdle(idle, node, held)
			e.addIdleDevices(idle, node, held, view)
		}
	}
	return idle
}
