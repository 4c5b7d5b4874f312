package whatif

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/pkg/gang"
)

// need says what must be free before the gang is worth another plan.
func (m *model) need(goal *gang.Goal) freeroom.Need {
	shapes := make([]freeroom.Shape, len(m.shapes))
	for i, s := range m.shapes {
		shapes[i] = freeroom.Shape{Requests: enforcedRequests(s), Count: len(s.pods)}
		if s.profile.filters.Has(names.NodeAffinity) {
			shapes[i].Affinity = new(nodeaffinity.GetRequiredNodeAffinity(s.pods[0]))
		}
	}
	return freeroom.NewNeed(shapes, goal.Least(), goal.Required)
}

func enforcedRequests(s *shape) map[v1.ResourceName]int64 {
	if !s.profile.filters.Has(names.NodeResourcesFit) {
		return nil
	}
	asked := s.info.CalculateResource().Resource
	requests := map[v1.ResourceName]int64{v1.ResourceCPU: asked.GetMilliCPU(), v1.ResourceMemory: asked.GetMemory()}
	for name, amount := range asked.GetScalarResources() {
		// With a demand for devices, DRA may serve the resource on nodes that do not list it.
		if s.demand == nil && !s.profile.ignores(name) {
			requests[name] = amount
		}
	}
	return requests
}
