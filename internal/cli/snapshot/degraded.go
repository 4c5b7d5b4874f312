package snapshot

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/degraded"
)

// Degradation returns why the gang is degraded, or zero.
func (g *Gang) Degradation() degraded.Record {
	if len(g.Unread) > 0 {
		return g.members.StoredRecord() // Its minimum is unknown here, but not to the scheduler.
	}
	return g.members.Degradation(time.Now())
}

// Accelerators counts those that a gang's bound members have. Claims that the caller may not read add none.
func (s *GangSet) Accelerators(g *Gang) accelerator.Amounts {
	return s.AcceleratorsOf(g.members.PlacedPods())
}

// AcceleratorsOf is like Accelerators, for any pods. A claim counts once it is allocated.
func (s *GangSet) AcceleratorsOf(pods []*v1.Pod) accelerator.Amounts {
	c := s.cluster
	// A tenant may not list nodes, so the pods show what the cluster offers.
	set := accelerator.NewSet(c.Rules.Args.Accelerators, func(yield func(string) bool) {
		for _, pod := range slices.Concat(pods, s.Pods) {
			for name := range accelerator.Devices(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
				if !yield(name) {
					return
				}
			}
		}
	})
	if slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }) {
		c.Informers.Resource().V1().ResourceClaims().Informer()
		_ = c.Sync() // The next request reports a lost API server.
	}
	return set.Count(pods, func(namespace, name string) *resourcev1.ResourceClaim {
		claim, _ := c.Informers.Resource().V1().ResourceClaims().Lister().ResourceClaims(namespace).Get(name) // Nil if it is not found.
		return claim
	})
}
