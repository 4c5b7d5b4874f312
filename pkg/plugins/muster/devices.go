package muster

import (
	"cmp"
	"errors"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources/watch"
	"muster.dev/muster/pkg/whatif"
)

// findTemplate is a devices.Templates.
func (e *Engine) findTemplate(namespace, name string) (*resourcev1.ResourceClaimTemplate, error) {
	template, _, err := e.templates.Get(namespace, name)
	if errors.Is(err, watch.ErrNotFound) {
		return nil, nil
	}
	return template, err
}

// addIdleDevices does for DRA devices what holds.AddIdle does for resources.
func (e *Engine) addIdleDevices(idle map[holds.Use]float64, node fwk.NodeInfo, held []holds.Hold, view func() (*devices.View, error)) {
	taken := map[string]int64{}
	for _, h := range held {
		if whatif.Hosts(node, h.Pod.Pod.UID) {
			continue
		}
		for _, count := range e.devices.Demand(h.Pod.Pod, nil).Counts() {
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
