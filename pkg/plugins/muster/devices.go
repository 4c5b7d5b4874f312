package muster

import (
	"cmp"
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources/watch"
	"muster.dev/muster/pkg/whatif"
)

// findTemplate is a devices.Templates.
func (e *Engine) findTemplate(namespace, name string) (*resourcev1.ResourceClaimTemplate, error) {
	if e.templates == nil {
		return nil, errors.New("ResourceClaimTemplates are not watched")
	}
	template, _, err := e.templates.Get(namespace, name)
	if errors.Is(err, watch.ErrNotFound) {
		return nil, nil
	}
	return template, err
}

// templateChanged wakes the gangs of its namespace that wait for devices. Expected pods have no claims whose coming would do that.
func (e *Engine) templateChanged(ctx context.Context, key watch.Key) {
	var event []coordinator.HintedEvent
	for profile := range e.config.SchedulerNames {
		event = append(event, coordinator.HintedEvent{
			PluginKey: coordinator.PluginKey{Profile: profile, Plugin: names.DynamicResources},
			Helps:     func(pods []*v1.Pod) bool { return pods[0].Namespace == key.Namespace },
		})
	}
	if woken := e.coordinator.OnClusterEvent(event); len(woken) > 0 {
		e.queue.Admit(klog.FromContext(ctx), woken)
	}
}

// addIdleDevices does for DRA devices what holds.AddIdle does for resources.
func (e *Engine) addIdleDevices(idle map[holds.Use]float64, node fwk.NodeInfo, held []holds.Hold, view func() (*devices.View, error)) {
	taken, counted := map[string]int64{}, sets.New[string]()
	for _, h := range held {
		if whatif.Hosts(node, h.Pod.Pod.UID) {
			continue
		}
		// A claim that held pods share is counted for the first of them.
		counts := e.devices.Demand(h.Pod.Pod, counted.Has).Counts()
		counted.Insert(claims.Devices(h.Pod.Pod)...)
		for _, count := range counts {
			v, err := view()
			if err != nil || node.GetAllocatable().GetScalarResources()[count.Resource] > 0 {
				continue
			}
			if amount := min(count.Devices, v.Usage(count.Selection, node.Node()).Free()-taken[count.Class]); amount > 0 {
				idle[holds.Use{Purpose: h.Purpose, Resource: cmp.Or(count.Resource, v1.ResourceName(count.Class))}] += float64(amount)
				taken[count.Class] += amount
			}
		}
	}
}
