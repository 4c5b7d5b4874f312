package sources

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// plannable keeps the expected pods that Muster will place, and gives them the topology that the owner's keys ask for.
func (c *Chain) plannable(d *gang.Declaration) []gang.Expected {
	total := 0
	expected := slices.DeleteFunc(slices.Clone(d.Expected), func(e gang.Expected) bool {
		if e.Count <= 0 || e.Template == nil || e.Template.Spec.NodeName != "" || !c.ours(&v1.Pod{Spec: v1.PodSpec{SchedulerName: e.Template.Spec.SchedulerName}}) {
			return true
		}
		total += e.Count
		return false
	})
	if total == 0 || total > gang.MaxMinimum {
		return nil // Their own gang will be told of the limit.
	}
	for i := range expected {
		if !expected[i].OwnTopology {
			expected[i].Topology = d.Topology
		}
	}
	return expected
}
