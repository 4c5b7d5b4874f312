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
	set, claims := s.AcceleratorSet()
	return set.Count(g.members.PlacedPods(), claims)
}

// AcceleratorSet returns what counts as an accelerator, and the claims that the caller may read. It needs no nodes.
func (s *GangSet) AcceleratorSet() (accelerator.Set, accelerator.Claims) {
	c := s.cluster
	if s.accelerators == nil {
		// A tenant may not list nodes, so the pods show what the cluster offers.
		s.accelerators = new(accelerator.NewSet(c.Rules.Args.Accelerators, func(yield func(string) bool) {
			for _, pod := range s.Pods {
				for name := range accelerator.Devices(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
					if !yield(name) {
						return
					}
				}
			}
		}))
		if slices.ContainsFunc(s.Pods, func(pod *v1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }) {
			c.Informers.Resource().V1().ResourceClaims().Informer()
			_ = c.Sync() // The next request reports a lost API server.
		}
	}
	return *s.accelerators, func(namespace, name string) *resourcev1.ResourceClaim {
		claim, _ := c.Informers.Resource().V1().ResourceClaims().Lister().ResourceClaims(namespace).Get(name) // Nil if it is not found.
		return claim
	}
}
