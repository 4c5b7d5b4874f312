// Package roster keeps track of which pods are members of which gang. It is kept
// for programs that import it; the code is in internal/gangindex.
package roster

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/sources"
)

// Roster holds pods by gang.
//
// Deprecated: Use gangindex.Index.
type Roster = gangindex.Index

// Listener is told of each change to a Roster.
//
// Deprecated: Use gangindex.Listener.
type Listener = gangindex.Listener

// Gang is the members of one gang.
//
// Deprecated: Use gangindex.Gang.
type Gang = gangindex.Gang

// Resident is what is known of a pod that takes room on a node.
//
// Deprecated: Use gangindex.BoundPod.
type Resident = gangindex.BoundPod

// Crew is the members of a gang that have a node.
//
// Deprecated: Use gangindex.PlacedGang.
type Crew = gangindex.PlacedGang

// New returns an empty Roster.
//
// Deprecated: Use gangindex.New.
func New(resolve func(*v1.Pod) sources.Resolution, listener Listener) *Roster {
	return gangindex.New(resolve, listener)
}

// Preempted reports whether a scheduler has chosen the pod as a victim.
//
// Deprecated: Use gangindex.Preempted.
func Preempted(pod *v1.Pod) bool { return gangindex.Preempted(pod) }

// StartTime returns when a pod that has a node began to use it.
//
// Deprecated: Use gangindex.StartTime.
func StartTime(pod *v1.Pod) time.Time { return gangindex.StartTime(pod) }
