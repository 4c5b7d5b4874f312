package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"muster.dev/muster/pkg/coordinator"
)

// EventsToRegister borrows the events and hints of the profile's other plugins.
// Muster mostly rejects a pod because they do, so they know best what may help it.
func (p *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	key := func(plugin string) coordinator.PluginKey {
		return coordinator.PluginKey{Profile: p.framework.ProfileName(), Plugin: plugin}
	}
	// A new node helps even a gang that nothing has refused, as in an empty cluster.
	hints := map[fwk.ClusterEvent][]pluginHint{
		{Resource: fwk.Node, ActionType: fwk.Add}: {{PluginKey: key("")}},
		// Muster itself refuses nodes for a topology, and for holds.
		{Resource: fwk.Node, ActionType: fwk.UpdateNodeLabel | fwk.Delete}: {{PluginKey: key(Name)}},
		{Resource: fwk.AssignedPod, ActionType: fwk.Delete}:                {{PluginKey: key(Name)}},
	}
	for _, plugin := range p.framework.EnqueueExtensions() {
		if plugin.Name() == Name {
			continue
		}
		events, err := plugin.EventsToRegister(ctx)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			hints[e.Event] = append(hints[e.Event], pluginHint{key(plugin.Name()), e.QueueingHintFn})
		}
	}
	events := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: relabelled},
	}
	for event, those := range hints {
		events = append(events, fwk.ClusterEventWithHint{Event: event, QueueingHintFn: p.anyHint(those)})
		// An extender has no hints, so any event may change its answer.
		p.hints[event] = append(append(p.hints[event], those...), pluginHint{PluginKey: key(framework.ExtenderName)})
	}
	return events, nil
}

// pluginHint is another plugin's hint. One without a hint always says that the event helps.
type pluginHint struct {
	coordinator.PluginKey
	hint fwk.QueueingHintFn
}

func (h pluginHint) helps(logger klog.Logger, pods []*v1.Pod, oldObj, newObj any) bool {
	if h.hint == nil {
		return true
	}
	for _, pod := range pods {
		if hint, err := h.hint(logger, pod, oldObj, newObj); err != nil || hint == fwk.Queue {
			return true
		}
	}
	return false
}

// anyHint is the hint for a pod that is scheduled by itself. A gang is woken through the gatekeeper instead.
func (p *Plugin) anyHint(hints []pluginHint) fwk.QueueingHintFn {
	return func(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
		if !p.coordinator.Alone(pod) {
			return fwk.QueueSkip, nil
		}
		if first := p.alike.ahead(pod.UID); first != nil && p.coordinator.Alone(first) {
			return fwk.QueueSkip, nil
		}
		for _, h := range hints {
			if h.helps(logger, []*v1.Pod{pod}, oldObj, newObj) {
				return fwk.Queue, nil
			}
		}
		return fwk.QueueSkip, nil
	}
}

// relabelled lets PreEnqueue look again at a pod that may have left its gang.
func relabelled(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	old, pod, err := util.As[*v1.Pod](oldObj, newObj)
	if err != nil || keysChanged(old, pod) {
		return fwk.Queue, err
	}
	return fwk.QueueSkip, nil
}
