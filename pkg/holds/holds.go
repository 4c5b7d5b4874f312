// Package holds records room that is promised to gangs. A hold is a pod that
// is not on its node yet: others are filtered as if it were.
package holds

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
)

// Hold is the room of one member on one node.
type Hold struct {
	// Pod has its node's name set.
	Pod *framework.PodInfo
	// Priority is the gang's. Only a higher one may take the room.
	Priority int32
	// For, unless zero, is a gang whose members may use the room.
	For gang.ID
}

// Ledger is the set of holds. Whoever adds a hold must end it. It is safe for
// concurrent use, and its zero value is ready.
type Ledger struct {
	mu     sync.RWMutex
	byNode map[string][]Hold
}

// Add holds room.
func (l *Ledger) Add(h Hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byNode == nil {
		l.byNode = map[string][]Hold{}
	}
	node := h.Pod.Pod.Spec.NodeName
	l.byNode[node] = append(l.byNode[node], h)
}

// Release ends a pod's hold on a node, and reports whether there was one.
func (l *Ledger) Release(pod types.UID, node string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.byNode[node])
	rest := slices.DeleteFunc(l.byNode[node], func(h Hold) bool { return h.Pod.Pod.UID == pod })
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

// On returns the held pods on a node that a pod of the given priority and gang must leave room for.
func (l *Ledger) On(node string, priority int32, member gang.ID) []*framework.PodInfo {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return appendBinding(nil, l.byNode[node], priority, member)
}

// All returns the held pods that the given priority must leave room for.
func (l *Ledger) All(priority int32) []*framework.PodInfo {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var pods []*framework.PodInfo
	for _, holds := range l.byNode {
		pods = appendBinding(pods, holds, priority, gang.ID{})
	}
	return pods
}

func appendBinding(pods []*framework.PodInfo, holds []Hold, priority int32, member gang.ID) []*framework.PodInfo {
	for _, h := range holds {
		if h.Priority >= priority && (h.For != member || member == gang.ID{}) {
			pods = append(pods, h.Pod)
		}
	}
	return pods
}
