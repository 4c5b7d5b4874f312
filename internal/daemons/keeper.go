package daemons

import (
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/holds"
)

// Keeper keeps the holds of DaemonSets in a ledger. It is safe for concurrent use.
type Keeper struct {
	Ledger     *holds.Ledger
	DaemonSets func() []*appsv1.DaemonSet
	// PodsOn returns those that the scheduler's cache has on a node.
	PodsOn func(node string) []*v1.Pod
	// Freed is told of one of the pods whose holds have ended, without any lock.
	Freed func(*v1.Pod)

	mu sync.Mutex
	// nodes has those that are new.
	nodes map[string]*newNode
}

type newNode struct {
	*v1.Node
	held contention.HoldSet
}

// NodeChanged must be called before the scheduler's cache shows the node, or a plan could come first.
func (k *Keeper) NodeChanged(node *v1.Node) {
	left := remaining(node, time.Now())
	if left <= 0 {
		return
	}
	k.mu.Lock()
	if k.nodes == nil {
		k.nodes = map[string]*newNode{}
	}
	if k.nodes[node.Name] == nil {
		k.nodes[node.Name] = &newNode{}
	}
	n := k.nodes[node.Name]
	if n.Node == nil || n.UID != node.UID {
		time.AfterFunc(left+time.Second, func() { k.Sync(node.Name) }) // The second allows for a clock that is being adjusted.
	}
	n.Node = node
	k.mu.Unlock()
	k.Sync(node.Name)
}

// SyncAll is for when a DaemonSet has changed.
func (k *Keeper) SyncAll() {
	k.mu.Lock()
	names := slices.Collect(maps.Keys(k.nodes))
	k.mu.Unlock()
	for _, name := range names {
		k.Sync(name)
	}
}

// Sync is for when the scheduler's cache shows a DaemonSet's pod on a node.
func (k *Keeper) Sync(node string) {
	if freed := k.update(node); freed != nil {
		k.Freed(freed)
	}
}

func (k *Keeper) update(node string) (freed *v1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n, now := k.nodes[node], time.Now()
	if n == nil {
		return nil
	}
	if !IsNew(n.Node, now) {
		delete(k.nodes, node)
	}
	last := n.held
	daemonSets := k.DaemonSets()
	if len(daemonSets)+len(last.Pods) == 0 {
		return nil
	}
	n.held = Holds(n.Node, k.PodsOn(node), daemonSets, now)
	k.Ledger.Change([]contention.HoldSet{last}, []contention.HoldSet{n.held})
	for _, pod := range last.Pods {
		if !slices.ContainsFunc(n.held.Pods, func(still *v1.Pod) bool { return still.UID == pod.UID }) {
			return pod
		}
	}
	return nil
}
