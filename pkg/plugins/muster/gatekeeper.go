package muster

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/gatedqueue"
	"muster.dev/muster/pkg/coordinator"
)

// gatekeeper answers the gated queue's questions.
type gatekeeper struct{ *Engine }

var _ gatedqueue.Gatekeeper = gatekeeper{}

func (g gatekeeper) Admits(pod *v1.Pod) bool {
	return !g.ours(pod) || g.coordinator.Admit(pod).Admitted
}

func (g gatekeeper) IsMember(pod *v1.Pod) bool { return g.ours(pod) && g.sources.Resolve(pod).Member }

func (g gatekeeper) Pending(pod *v1.Pod) *v1.Pod { return g.pending(pod) }

// roomEvents may give a gang more resources.
var roomEvents = []fwk.ClusterEvent{
	{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown},
	{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel},
}

func (g gatekeeper) Woken(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any) []*v1.Pod {
	if !g.coordinator.AwaitsEvents() {
		return nil
	}
	var hinted []coordinator.HintedEvent
	mayFreeRoom := slices.ContainsFunc(roomEvents, func(e fwk.ClusterEvent) bool { return framework.MatchClusterEvents(e, event) })
	for registered, hints := range g.hints {
		if !framework.MatchClusterEvents(registered, event) {
			continue
		}
		hinted = slices.Grow(hinted, len(hints))
		for i := range hints {
			h := &hints[i]
			helps := func(pods []*v1.Pod) bool { return h.helps(logger, pods, oldObj, newObj) }
			hinted = append(hinted, coordinator.HintedEvent{PluginKey: h.PluginKey, Helps: helps, MayFreeRoom: mayFreeRoom, ChangesResources: event.Resource == fwk.DeviceClass})
		}
	}
	return g.coordinator.OnClusterEvent(hinted)
}
