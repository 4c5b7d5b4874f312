package gangindex

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Residents describes each of the pods.
//
// Deprecated: Use BoundPods.
func (x *Index) Residents(pods []*v1.Pod, starting func(gang.ID) bool) []BoundPod {
	return x.BoundPods(pods, starting)
}

// Outlook returns when the last of some members would end.
//
// Deprecated: Use DeclaredEnd.
func (g *Gang) Outlook(members []*v1.Pod, now time.Time) (ends time.Time, queued bool) {
	return g.DeclaredEnd(members, now)
}

// Bases returns the objects that the declarations of some members were read from.
//
// Deprecated: Use Revisions.
func (g *Gang) Bases(members []*v1.Pod) []gang.ObjectRevision { return g.Revisions(members) }

// Patient returns what the decision to repair the gang is based on.
//
// Deprecated: Use ForRepair.
func (g *Gang) Patient(history contention.History) contention.PartialGang {
	return g.ForRepair(history)
}
