package muster

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"
)

// EventsToRegister borrows the events and hints of the profile's other plugins.
// Muster rejects a pod mostly on their word, so they know best what may help it.
func (p *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	// A new node helps even a gang that nothing has refused, as in an empty cluster.
	advisers := map[fwk.ClusterEvent][]adviser{
		{Resource: fwk.Node, ActionType: fwk.Add}: {{}},
		// Muster itself refuses nodes for a topology, and for holds.
		{Resource: fwk.Node, ActionType: fwk.UpdateNodeLabel | fwk.Delete}: {{plugin: Name}},
		{Resource: fwk.AssignedPod, ActionType: fwk.Delete}:                {{plugin: Name}},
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
			advisers[e.Event] = append(advisers[e.Event], adviser{plugin: plugin.Name(), hint: e.QueueingHintFn})
		}
	}
	events := []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: relabelled},
	}
	for event, those := range advisers {
		events = append(events, fwk.ClusterEventWithHint{Event: event, QueueingHintFn: p.consult(event, those)})
	}
	return events, nil
}

// adviser is another plugin's hint. One without a plugin is always heard, and
// one without a hint always says that the event helps.
type adviser struct {
	plugin string
	hint   fwk.QueueingHintFn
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

func (p *Plugin) consult(event fwk.ClusterEvent, advisers []adviser) fwk.QueueingHintFn {
	return func(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
		alone, verdict := p.coordinator.Listening(pod)
		// A member's own updates reach its gang through the roster.
		if !alone && (verdict == nil || event.Resource == fwk.TargetPod) {
			return fwk.QueueSkip, nil
		}
		for _, a := range advisers {
			if alone {
				if a.helps(logger, []*v1.Pod{pod}, oldObj, newObj) {
					return fwk.Queue, nil
				}
				continue
			}
			// An extender has no hints, so any event may change its mind.
			heard := a.plugin == "" || verdict.Refusers.Has(a.plugin)
			if verdict.Refusers.Has(framework.ExtenderName) || heard && a.helps(logger, verdict.Shapes, oldObj, newObj) {
				logger.V(5).Info("An event may help a gang", "pod", klog.KObj(pod), "event", event.Label(), "plugin", a.plugin)
				if p.coordinator.Helped(pod) {
					return fwk.Queue, nil
				}
				break
			}
		}
		return fwk.QueueSkip, nil
	}
}

// relabelled lets PreEnqueue look again at a pod that may have left its gang.
func relabelled(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	old, pod, err := util.As[*v1.Pod](oldObj, newObj)
	if err != nil || !maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations) {
		return fwk.Queue, err
	}
	return fwk.QueueSkip, nil
}
