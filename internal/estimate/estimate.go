// Package estimate tells each waiting gang its place in line, and when it is expected to start. It is pure.
//
// It plays the queue forward on the ends that running and waiting work declare, with the scheduler's order,
// reservations and backfill. It counts resources, and knows node selectors, taints and required topologies.
// It knows no rule between pods and no volume, and expects no arrival and no preemption.
package estimate

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// Cluster is one at some time.
type Cluster struct {
	Now     time.Time
	Args    *config.MusterArgs
	Nodes   []Node
	Running []Running
	Waiting []Waiting
	// Requests returns what a waiting pod would take.
	Requests func(*v1.Pod) order.Amounts
	// Shares needs only its Capacity and Weights, and only under fair sharing.
	Shares order.Shares
}

// Node is one with all that it offers.
type Node struct {
	*v1.Node
	Allocatable order.Amounts
}

// Running is a pod on the node with an index.
type Running struct {
	// Work is its gang, or whatever else it is known by.
	Work  gang.ID
	Node  int
	Takes order.Amounts
	// Ends is zero if it does not say.
	Ends time.Time
}

// Waiting is a gang, or a pod without one, that needs room.
type Waiting struct {
	ID   gang.ID
	Rank gang.Rank
	Goal *gang.Goal
	// Pods has the goal's members.
	Pods     []*v1.Pod
	Lifespan gang.Lifespan
	// Queued is set if a queue such as Kueue has admitted it.
	Queued bool
	// Refused is set if the scheduler has found no room for it, so that it will not start now whatever is counted here.
	Refused bool
}

// Line is the waiting gangs, in the order in which they are served.
type Line struct{ entries []*entry }

// New estimates every start. Its work is bounded, so the end of a long line gets only its places.
func New(c Cluster) Line {
	s := newSimulation(c)
	s.sort()
	line := Line{slices.Clone(s.line)}
	line.number()
	s.run()
	s.explain(line)
	return line
}

// All yields each gang with its outlook.
func (l Line) All(yield func(Waiting, Outlook) bool) {
	for _, e := range l.entries {
		if !yield(e.Waiting, e.outlook) {
			return
		}
	}
}

// Of returns the outlook of a gang, and the rivals that are served before it.
func (l Line) Of(id gang.ID) (_ Outlook, ahead []gang.ID) {
	i := slices.IndexFunc(l.entries, func(e *entry) bool { return e.ID == id })
	if i < 0 {
		return Outlook{}, nil
	}
	for _, other := range l.entries[:i] {
		if other.usable.overlaps(l.entries[i].usable) {
			ahead = append(ahead, other.ID)
		}
	}
	return l.entries[i].outlook, ahead
}

// Rivals returns the other gangs that could use any of the same nodes as one, wherever they are in the line.
func (l Line) Rivals(id gang.ID) sets.Set[gang.ID] {
	rivals := sets.New[gang.ID]()
	if i := slices.IndexFunc(l.entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		for _, other := range l.entries {
			if other.ID != id && other.usable.overlaps(l.entries[i].usable) {
				rivals.Insert(other.ID)
			}
		}
	}
	return rivals
}

// number counts, for each gang, the rivals before it: those that could use any of the same nodes.
func (l Line) number() {
	counts := map[*nodeSet]int{}
	for _, e := range l.entries {
		e.outlook.Place = 1
		for usable, count := range counts {
			if usable.overlaps(e.usable) {
				e.outlook.Place += count
			}
		}
		counts[e.usable]++
	}
}
