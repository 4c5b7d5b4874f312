// Package holds records room that is promised to gangs. A hold is a pod that
// is not on its node yet: others are filtered as if it were.
package holds

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
)

// Hold is the room of one member on one node.
type Hold struct {
	// Pod has its node's name set.
	Pod *framework.PodInfo
	// Claim is shared by the holds that were made together, and never changes.
	*contention.Claim
	// Beside is set, in an answer to a seeker, when that has a hold on the same node.
	Beside bool
}

// Node returns the name of the hold's node.
func (h Hold) Node() string { return h.Pod.Pod.Spec.NodeName }

// Describe completes "room is" for a reader in a namespace, who is not told the names of another's gangs.
func (h Hold) Describe(namespace string) string {
	verb := "held"
	if h.Purpose == contention.Reservation {
		verb = "reserved"
	}
	if h.Gang.Namespace != namespace {
		return verb + " for a gang in another namespace"
	}
	return fmt.Sprintf("%s for gang %s", verb, h.Gang)
}

// Ledger is the set of holds. Whoever adds a hold must end it. It is safe for
// concurrent use, and its zero value is ready.
type Ledger struct {
	mu     sync.RWMutex
	byNode map[string][]Hold
}

// Add holds room.
func (l *Ledger) Add(h Hold) {
	h.Pod.CalculateResource() // The first call writes to the pod, which must not happen once it is shared.
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byNode == nil {
		l.byNode = map[string][]Hold{}
	}
	l.byNode[h.Node()] = append(l.byNode[h.Node()], h)
}

// Release ends a pod's hold on a node, and reports whether there was one.
func (l *Ledger) Release(pod types.UID, node string, purpose contention.Purpose) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.byNode[node])
	rest := slices.DeleteFunc(l.byNode[node], func(h Hold) bool { return h.Pod.Pod.UID == pod && h.Purpose == purpose })
	if len(rest) == 0 {
		delete(l.byNode, node)
	} else {
		l.byNode[node] = rest
	}
	return len(rest) < before
}

// Empty reports whether no room is held.
func (l *Ledger) Empty() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.byNode) == 0
}

// Count returns the number of holds for each purpose.
func (l *Ledger) Count() map[contention.Purpose]int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	counts := map[contention.Purpose]int{}
	for _, holds := range l.byNode {
		for _, h := range holds {
			counts[h.Purpose]++
		}
	}
	return counts
}

// On returns the holds on a node that bar a seeker.
func (l *Ledger) On(node string, s contention.Seeker) []Hold {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return appendBarring(nil, l.byNode[node], s)
}

// Backfills reports whether a seeker may use a node only because it will end in time for a reservation.
func (l *Ledger) Backfills(node string, s contention.Seeker) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.ContainsFunc(l.byNode[node], func(h Hold) bool { return h.Backfills(s) })
}

// Barring returns all holds that bar a seeker.
func (l *Ledger) Barring(s contention.Seeker) (barring []Hold) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, holds := range l.byNode {
		barring = appendBarring(barring, holds, s)
	}
	return barring
}

// Of returns all holds on a node.
func (l *Ledger) Of(node string) []Hold {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Clone(l.byNode[node])
}

// ByNode returns all holds, those of each node together.
func (l *Ledger) ByNode() (all [][]Hold) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, holds := range l.byNode {
		all = append(all, slices.Clone(holds))
	}
	return all
}

// appendBarring takes the holds of one node, the oldest first.
func appendBarring(barring, holds []Hold, s contention.Seeker) []Hold {
	own := slices.IndexFunc(holds, func(h Hold) bool { return h.Gang == s.Gang && !h.Bars(s) })
	for i, h := range holds {
		// Later holds were planned around a preemptor's. They lie on top of the pods
		// that they wait for, and would seem to cover the room that it has freed.
		yields := own >= 0 && i > own && holds[own].Purpose == contention.Preemption && h.Purpose != contention.Start && h.Rank.Priority <= s.Rank.Priority
		h.Beside = own >= 0
		if h.Bars(s) && !yields {
			barring = append(barring, h)
		}
	}
	return barring
}
