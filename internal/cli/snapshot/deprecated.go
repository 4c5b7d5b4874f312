package snapshot

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/contention"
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

// Seeker returns what decides which held room some members of the gang may use.
//
// Deprecated: Use Requester.
func (g *Gang) Seeker(members []*v1.Pod) contention.Requester { return g.Requester(members) }
