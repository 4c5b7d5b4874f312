// Package holds records room that is promised to gangs. A hold is a pod that
// is not on its node yet: others are filtered as if it were.
package holds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
)

// Hold is the room of one member on one node.
type Hold struct {
	// Pod has its node's name set.
	Pod *framework.PodInfo
	// Claim is the terms, which the holds that were made together share. They never change.
	// An embedded field has its type's name, and this one is released.
	*contention.Claim
	// Beside is set, in an answer to a requester, when that has a hold on the same node.
	Beside bool
}

// Node returns the name of the hold's node.
func (h Hold) Node() string { return h.Pod.Pod.Spec.NodeName }

// Describe completes "room is" for a reader in a namespace, who is not told the names of another's gangs.
func (h Hold) Describe(namespace string) string {
	if h.Purpose == contention.Daemon {
		return "held for the pods of DaemonSets"
	}
	verb := "held"
	if h.Purpose == contention.Reservation {
		verb = "reserved"
	}
	if h.Gang.Namespace != namespace {
		return verb + " for a gang in another namespace"
	}
	return fmt.Sprintf("%s for gang %s", verb, h.Gang)
}

// Ledger is the set of holds, by node. It is safe for concurrent use, and its zero value is ready.
type Ledger struct {
	mu     sync.RWMutex
	byNode map[string][]Hold
}

// Add holds room.
func (l *Ledger) Add(h Hold) {
	h.Pod.CalculateResource() // The first call writes to the pod, which must not happen once it is shared.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(h)
}

// Release ends a pod's hold on a node, and reports whether there was one.
func (l *Ledger) Release(pod types.UID, node string, purpose contention.Purpose) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.release(pod, node, purpose)
}

// Change ends some holds and begins others, as one step.
func (l *Ledger) Change(release, hold []contention.HoldSet) { l.ChangePlanned(release, hold, nil) }

// ChangePlanned is like Change, and does not work out again what a plan has of some of the pods.
func (l *Ledger) ChangePlanned(release, hold []contention.HoldSet, plan map[types.UID]*framework.PodInfo) {
	var added []Hold
	known := l.infosOf(release, len(hold) > 0)
	for _, set := range hold {
		var last *framework.PodInfo
		for _, pod := range set.Pods {
			last = infoOf(pod, cmp.Or(plan[pod.UID], known[pod.UID], last))
			added = append(added, Hold{Pod: last, Claim: &set.Terms})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, set := range release {
		for _, pod := range set.Pods {
			l.release(pod.UID, pod.Spec.NodeName, set.Terms.Purpose)
		}
	}
	for _, h := range added {
		l.add(h)
	}
}

// infosOf returns the held pods of some sets, if they are wanted.
func (l *Ledger) infosOf(sets []contention.HoldSet, wanted bool) map[types.UID]*framework.PodInfo {
	if !wanted || len(sets) == 0 {
		return nil
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	infos := make(map[types.UID]*framework.PodInfo, len(sets[0].Pods))
	for _, set := range sets {
		for _, pod := range set.Pods {
			held := l.byNode[pod.Spec.NodeName]
			if i := slices.IndexFunc(held, func(h Hold) bool { return h.Pod.Pod.UID == pod.UID }); i >= 0 {
				infos[pod.UID] = held[i].Pod
			}
		}
	}
	return infos
}

// infoOf reuses what is known of the same pod or of a sibling. A reservation moves each time that room is freed, and most members are alike.
func infoOf(pod *v1.Pod, known *framework.PodInfo) *framework.PodInfo {
	if known != nil && haveSameInfo(&pod.Spec, &known.Pod.Spec) {
		moved := *known
		moved.Pod = pod
		return &moved
	}
	info, _ := framework.NewPodInfo(pod) // Its affinity was parsed when it was planned.
	info.CalculateResource()
	return info
}

// haveSameInfo reports whether two specs are copies of one, or have the same requests and nothing else that a PodInfo keeps.
func haveSameInfo(a, b *v1.PodSpec) bool {
	if len(a.Containers) > 0 && len(b.Containers) > 0 && &a.Containers[0] == &b.Containers[0] {
		return true
	}
	isSimple := func(s *v1.PodSpec) bool {
		return s.Affinity == nil && s.Resources == nil && len(s.InitContainers)+len(s.Overhead)+len(s.ResourceClaims) == 0
	}
	return isSimple(a) && isSimple(b) && slices.EqualFunc(a.Containers, b.Containers, func(a, b v1.Container) bool {
		return maps.EqualFunc(a.Resources.Requests, b.Resources.Requests, resource.Quantity.Equal)
	})
}

func (l *Ledger) add(h Hold) {
	if l.byNode == nil {
		l.byNode = map[string][]Hold{}
	}
	l.byNode[h.Node()] = append(l.byNode[h.Node()], h)
}

func (l *Ledger) release(pod types.UID, node string, purpose contention.Purpose) bool {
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

// On returns the holds on a node that bar a requester.
func (l *Ledger) On(node string, r contention.Requester) []Hold {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return appendBarring(nil, l.byNode[node], r)
}

// Backfills reports whether a requester may use a node only because it will end in time for a reservation.
func (l *Ledger) Backfills(node string, r contention.Requester) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.ContainsFunc(l.byNode[node], func(h Hold) bool { return h.Backfills(r) })
}

// Barring returns all holds that bar a requester.
func (l *Ledger) Barring(r contention.Requester) (barring []Hold) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, holds := range l.byNode {
		barring = appendBarring(barring, holds, r)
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
func appendBarring(barring, holds []Hold, r contention.Requester) []Hold {
	own := slices.IndexFunc(holds, func(h Hold) bool { return h.Gang == r.Gang && !h.Bars(r) })
	preempts := own >= 0 && holds[own].Purpose == contention.Preemption
	for i, h := range holds {
		h.Beside = own >= 0
		if h.Bars(r) && (!preempts || i < own || !waitsBehind(h, r)) {
			barring = append(barring, h)
		}
	}
	return barring
}

// waitsBehind reports whether a hold that is newer than a preemptor's, on the same node, must let the preemptor
// go first. Such a hold waits for other pods to leave. Until they have, it would seem to take the room that the preemptor has freed.
func waitsBehind(newer Hold, preemptor contention.Requester) bool {
	return newer.Purpose != contention.Start && newer.Purpose != contention.Daemon && newer.Rank.Priority <= preemptor.Rank.Priority
}
