package freeroom

import (
	"cmp"
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/holds"
)

// EvictsNobody is the priority of a Query whose gang may not preempt.
const EvictsNobody = math.MinInt32

// maxChanged keeps the names of nodes that are long gone from piling up in a table that is never asked.
const maxChanged = 1 << 16

// Table follows the free room of all nodes. It reads a node that has changed only when it is next asked. It is safe for concurrent use.
type Table struct {
	// read returns nil for a node that is gone.
	read func(name string) fwk.NodeInfo

	mu      sync.Mutex
	changed sets.Set[string]
	nodes   map[string]*node
	// version counts the times that nodes were read.
	version int
	// byRoom and hasBelow last until a node changes.
	byRoom   map[listKey][]nodeRoom
	hasBelow map[int32]bool
}

// listKey names a list of the nodes that have some of a resource for a priority, those with the most first.
type listKey struct {
	resource v1.ResourceName
	priority int32
}

type nodeRoom struct {
	*node
	amount int64
}

type node struct {
	fwk.NodeInfo
	version int
	// freeable is what each priority could have pods leave. lowest is the lowest priority of any pod.
	freeable map[listKey]int64
	lowest   int32
}

// NewTable returns one that knows no node yet.
func NewTable(read func(name string) fwk.NodeInfo) *Table {
	return &Table{read: read, changed: sets.New[string](), nodes: map[string]*node{}, byRoom: map[listKey][]nodeRoom{}, hasBelow: map[int32]bool{}}
}

// NodeChanged must follow each change to a node or to its pods, and the end of each hold on it.
func (t *Table) NodeChanged(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed.Insert(name); len(t.changed) > maxChanged {
		t.refresh()
	}
}

// Query asks for the room of one gang.
type Query struct {
	Need
	// Priority is that below which it may evict pods.
	Priority int32
	// Held returns the holds on a node that keep it out.
	Held func(node string) []holds.Hold
}

// Refusal remembers a "no", so that only the nodes that have changed since need a look. The zero value remembers none.
type Refusal struct {
	// demand is the index of the one that was not met at the table's version, for the priority.
	version, demand int
	priority        int32
}

// MayFit is false only if neither a plan nor a preemption can succeed. It keeps the last refusal of the same query up to date.
func (t *Table) MayFit(q Query, last *Refusal) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh()
	if !t.anyBelow(q.Priority) {
		q.Priority = EvictsNobody
	}
	if last.version > 0 && last.priority == q.Priority && !t.mayHaveGained(q.demands[last.demand], q, last.version) {
		last.version = t.version
		return false
	}
	unmet := slices.IndexFunc(q.demands, func(d demand) bool { return !t.meets(d, q) })
	if unmet >= 0 {
		*last = Refusal{t.version, unmet, q.Priority}
	}
	return unmet < 0
}

// mayHaveGained reports whether a node that has changed after a version has room for a demand.
func (t *Table) mayHaveGained(d demand, q Query, version int) bool {
	for _, n := range t.list(listKey{d.requests[0].name, q.Priority}) {
		if n.amount < d.requests[0].amount {
			break
		}
		if n.version > version && n.slots(d, q) > 0 {
			return true
		}
	}
	return false
}

func (t *Table) refresh() {
	if len(t.changed) == 0 {
		return
	}
	t.version++
	for name := range t.changed {
		info := t.read(name)
		if info == nil {
			delete(t.nodes, name)
			continue
		}
		n := &node{NodeInfo: info, version: t.version, lowest: math.MaxInt32}
		for _, pod := range info.GetPods() {
			n.lowest = min(n.lowest, corev1helpers.PodPriority(pod.GetPod()))
		}
		t.nodes[name] = n
	}
	t.changed = sets.New[string]()
	clear(t.byRoom)
	clear(t.hasBelow)
}

func (t *Table) anyBelow(priority int32) bool {
	below, known := t.hasBelow[priority]
	if !known {
		for _, n := range t.nodes {
			if below = n.lowest < priority; below {
				break
			}
		}
		t.hasBelow[priority] = below
	}
	return below
}

func (t *Table) meets(d demand, q Query) bool {
	var byDomain map[string]int
	found := 0
	for _, n := range t.list(listKey{d.requests[0].name, q.Priority}) {
		if n.amount < d.requests[0].amount {
			break
		}
		slots := n.slots(d, q)
		if slots == 0 {
			continue
		}
		if q.topology == "" {
			found += slots
		} else if domain, has := n.Node().Labels[q.topology]; has {
			if byDomain == nil {
				byDomain = map[string]int{}
			}
			byDomain[domain] += slots
			found = byDomain[domain]
		}
		if found >= d.members {
			return true
		}
	}
	return false
}

func (t *Table) list(key listKey) []nodeRoom {
	list, known := t.byRoom[key]
	if !known {
		for _, n := range t.nodes {
			if amount := n.free(key); amount > 0 {
				list = append(list, nodeRoom{n, amount})
			}
		}
		slices.SortFunc(list, func(a, b nodeRoom) int { return cmp.Compare(b.amount, a.amount) })
		t.byRoom[key] = list
	}
	return list
}

// slots returns how many of a demand's members the node has room for.
func (n *node) slots(d demand, q Query) int {
	if n.times(d, q.Priority, nil) == 0 {
		return 0
	}
	if d.affinity != nil {
		if matches, _ := d.affinity.Match(n.Node()); !matches { // The plugin ignores the error too.
			return 0
		}
	}
	var held []fwk.Resource
	var counted []types.UID
	for _, h := range q.Held(n.Node().Name) {
		uid := h.Pod.Pod.UID
		if !slices.Contains(counted, uid) && !slices.ContainsFunc(n.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == uid }) {
			held, counted = append(held, h.Pod.CalculateResource().Resource), append(counted, uid)
		}
	}
	return n.times(d, q.Priority, held)
}

func (n *node) times(d demand, priority int32, held []fwk.Resource) int {
	times := int64(d.members)
	for _, r := range d.requests {
		free := n.free(listKey{r.name, priority})
		for _, h := range held {
			free -= Amount(h, r.name)
		}
		times = min(times, max(free, 0)/r.amount)
	}
	return int(times)
}

// free includes, for a gang that may evict, the room of pods that have a lower priority or are terminating.
func (n *node) free(key listKey) int64 {
	free := Amount(n.GetAllocatable(), key.resource) - Amount(n.GetRequested(), key.resource)
	if key.priority == EvictsNobody {
		return free
	}
	freeable, known := n.freeable[key]
	if !known {
		for _, info := range n.GetPods() {
			if pod := info.GetPod(); pod.DeletionTimestamp != nil || corev1helpers.PodPriority(pod) < key.priority {
				freeable += Amount(info.CalculateResource().Resource, key.resource)
			}
		}
		if n.freeable == nil {
			n.freeable = map[listKey]int64{}
		}
		n.freeable[key] = freeable
	}
	return free + freeable
}
