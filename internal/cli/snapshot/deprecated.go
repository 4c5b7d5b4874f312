package snapshot

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
)

// Count sorts pods into gangs.
//
// Deprecated: Use GangSet.
func (c *Cluster) Count(pods []*v1.Pod) *GangSet { return c.GangSet(pods) }

// Residents describes pods that are on nodes.
//
// Deprecated: Use BoundPods.
func (s *GangSet) Residents(pods []*v1.Pod) []gangindex.BoundPod { return s.BoundPods(pods) }

// Handle returns the gang's name as one word.
//
// Deprecated: Use ShortName.
func (g *Gang) Handle() string { return g.ShortName() }
