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
// Muster rejects a pod mostly on their word, so they know best what may help it.
func (p *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	topic := func(plugin string) coordinator.Topic {
		return coordinator.Topic{Profile: p.framework.ProfileName(), Plugin: plugin}
	}
	// A new node helps even a gang that nothing has refused, as in an empty cluster.
	advisers := map[fwk.ClusterEvent][]adviser{
		{Resource: fwk.Node, ActionType: fwk.Add}: {{Topic: topic("")}},
		// Muster itself refuses nodes for a topology, and for holds.
		{Resource: fwk.Node, ActionType: fwk.UpdateNodeLabel | fwk.Delete}: {{Topic: topic(Name)}},
		{Resource: fwk.AssignedPod, ActionType: fwk.Delete}:                {{Topic: topic(Name)}},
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
			advisers[e.Event] = append(advisers[e.Event], adviser{topic(plugin.Name()), e.QueueingHintFn})
		}
	}
	events := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: relabelled},
	}
	for event, those := range advisers {
		events = append(events, fwk.ClusterEventWithHint{Event: event, QueueingHintFn: p.consult(those)})
		// An extender has no hints, so any event may change its mind.
		p.advisers[event] = append(append(p.advisers[event], those...), adviser{Topic: topic(framework.ExtenderName)})
	}
	return events, nil
}

// adviser is another plugin's hint. One without a hint always says that the event helps.
type adviser struct {
	coordinator.Topic
	hint fwk.QueueingHintFn
}

func (a adviser) helps(logger klog.Logger, pods []*v1.Pod, oldObj, newObj any) bool {
	if a.hint == nil {
		return true
	}
	for _, pod := range pods {
		if hint, err := a.hint(logger, pod, oldObj, newObj); err != nil || hint == fwk.Queue {
			return true
		}
	}
	return false
}

// consult is the hint for a pod that is scheduled by itself. A gang hears of events in the lobby.
func (p *Plugin) consult(advisers []adviser) fwk.QueueingHintFn {
	return func(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
		if !p.coordinator.Alone(pod) {
			return fwk.QueueSkip, nil
		}
		for _, a := range advisers {
			if a.helps(logger, []*v1.Pod{pod}, oldObj, newObj) {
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
