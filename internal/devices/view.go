package devices

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// Uncountable is the number of devices on a node where no number bounds the claims that they can serve.
const Uncountable = math.MaxInt32

// gatherTimeout bounds the tries to read the allocated devices, each of which fails if a claim changes meanwhile.
const gatherTimeout = 5 * time.Second

// View is the devices that are allocated at one time, and those that are taken on trial. It lasts for one
// scheduling cycle, as its context does. It is safe for concurrent use.
type View struct {
	ctx       context.Context
	inventory *Inventory
	catalog   *Catalog

	mu    sync.Mutex
	state *structured.AllocatedState
	nodes map[string]*node
	// trials are in the order in which they were placed, and onTrial has what each shared claim has got in them.
	trials  []*allocation
	onTrial map[types.UID]*sharedAllocation
	// checked is the last that Check has found, until anything changes.
	checked *allocation
	// withHolds are the nodes on which devices are held.
	withHolds []*node
	// exact is set while the allocator decides even where counting would do. allocatorCalls is how often it has run.
	exact          bool
	allocatorCalls int
}

// node is the devices that one node can reach.
type node struct {
	*v1.Node
	slices []pooledSlice
	// simple is set if all their pools are.
	simple   bool
	selected map[string]*selected
	// held are the pods that are not on the node yet, but have its room.
	held []Held
}

// selected is the devices of a Selection that a node can reach, in the allocator's order.
type selected struct {
	ids         []structured.DeviceID
	uncountable bool
	// shared is set if other nodes may reach some of them too.
	shared bool
}

// NewView reads which devices are allocated, or are being allocated, now.
func (inv *Inventory) NewView(ctx context.Context) (*View, error) {
	v := &View{ctx: ctx, inventory: inv, catalog: inv.Catalog(), nodes: map[string]*node{}, onTrial: map[types.UID]*sharedAllocation{}}
	return v, wait.PollUntilContextTimeout(ctx, time.Microsecond, gatherTimeout, true, func(context.Context) (bool, error) {
		var err error
		v.state, err = inv.manager.ResourceClaims().GatherAllocatedState()
		return err == nil, nil
	})
}

func (v *View) node(of *v1.Node) *node {
	n := v.nodes[of.Name]
	if n == nil {
		n = newNode(of, v.catalog)
		v.nodes[of.Name] = n
	}
	return n
}

func newNode(of *v1.Node, catalog *Catalog) *node {
	n := &node{Node: of, slices: catalog.reachedFrom(of), selected: map[string]*selected{}}
	n.simple = !slices.ContainsFunc(n.slices, func(s pooledSlice) bool { return !s.pool.simple })
	return n
}

func (v *View) selected(n *node, selection *Selection) *selected {
	if s := n.selected[selection.Key]; s != nil {
		return s
	}
	s := &selected{}
	for _, from := range n.slices {
		m := v.inventory.match(v.ctx, from.slice, selection)
		s.uncountable = s.uncountable || m.uncountable
		for _, i := range m.indexes {
			if v.reaches(n, from.slice, i) {
				s.ids, s.shared = append(s.ids, from.ids[i]), s.shared || from.Spec.NodeName == nil
			}
		}
	}
	n.selected[selection.Key] = s
	return s
}

func (v *View) reaches(n *node, s *slice, device int) bool {
	if !ptr.Deref(s.Spec.PerDeviceNodeSelection, false) {
		return true
	}
	d := &s.Spec.Devices[device]
	matches, err := structured.NodeMatches(v.inventory.features, n.Node, ptr.Deref(d.NodeName, ""), ptr.Deref(d.AllNodes, false), d.NodeSelector)
	return matches || err != nil
}

// Usage is the devices of a Selection that a node can reach. A request for all of them sees them as one.
type Usage struct {
	// Total may be Uncountable, and Allocated is then zero.
	Total, Allocated int64
	// Held is how many are wanted by pods for which the node's room is held. They may be more than are free.
	Held int64
}

// Free is an upper bound on what further pods can take. It may be negative.
func (u Usage) Free() int64 { return u.Total - u.Allocated - u.Held }

// Usage counts the devices of a selection on a node.
func (v *View) Usage(s *Selection, on *v1.Node) Usage {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.usage(s, v.node(on))
}

func (v *View) usage(s *Selection, n *node) Usage {
	devices := v.selected(n, s)
	if devices.uncountable {
		return Usage{Total: Uncountable}
	}
	u := Usage{Total: int64(len(devices.ids))}
	for _, id := range devices.ids {
		if v.state.AllocatedDevices.Has(id) {
			u.Allocated++
		}
	}
	if s.all {
		u = Usage{Total: min(u.Total, 1), Allocated: min(u.Allocated, 1)}
	}
	for _, h := range n.held {
		u.Held += h.Demand.within(s, func(c *claim) bool { return c.appliesOn(n.Node) })
	}
	return u
}

// IsShared reports whether other nodes may reach some of the devices of a selection that a node does.
func (v *View) IsShared(s *Selection, on *v1.Node) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.selected(v.node(on), s).shared
}

// MostPods bounds how many pods can each take some devices on some nodes, where those nodes share a pool. It returns zero otherwise.
func (v *View) MostPods(count Count, nodes []*v1.Node) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.HasSharedPools() || count.all || count.Resource != "" {
		return 0
	}
	free := sets.New[structured.DeviceID]()
	for _, on := range nodes {
		devices := v.selected(v.node(on), count.Selection)
		if devices.uncountable {
			return 0
		}
		for _, id := range devices.ids {
			if !v.state.AllocatedDevices.Has(id) {
				free.Insert(id)
			}
		}
	}
	return free.Len() / int(count.Devices)
}

// AllocatorCalls returns how often the allocator has run, which is what takes time.
func (v *View) AllocatorCalls() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.allocatorCalls
}

// mark adds the devices of some results to those that are allocated, or takes them away.
func (v *View) mark(results []resourcev1.DeviceRequestAllocationResult, allocated bool) {
	v.checked = nil
	for _, r := range results {
		id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
		switch capacity := v.state.AggregatedCapacity; {
		case ptr.Deref(r.AdminAccess, false):
		case r.ShareID == nil || !v.inventory.features.ConsumableCapacity:
			setMember(v.state.AllocatedDevices, id, allocated)
		case allocated:
			v.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
			capacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		default:
			v.state.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, r.ShareID))
			capacity.Remove(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		}
	}
}

func setMember[T comparable](set sets.Set[T], item T, member bool) {
	if member {
		set.Insert(item)
	} else {
		set.Delete(item)
	}
}

// Cycle tells the plugins of a scheduling cycle, or of a trial, what its pod asks for and what is free.
type Cycle struct {
	*View
	Demand *Demand
}

const cycleKey fwk.StateKey = "muster.dev/devices"

// Clone implements fwk.StateData.
func (c *Cycle) Clone() fwk.StateData { return c }

// WriteTo makes the Cycle that of a state.
func (c *Cycle) WriteTo(state fwk.CycleState) { state.Write(cycleKey, c) }

// CycleOf returns that of a state, and makes one if there is none. Its View is nil if the pod has no Demand.
func (inv *Inventory) CycleOf(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (_ *Cycle, err error) {
	if data, err := state.Read(cycleKey); err == nil {
		return data.(*Cycle), nil
	}
	c := &Cycle{Demand: inv.Demand(pod, nil)}
	if c.Demand != nil {
		// The workers that filter nodes each have a context of their own, which ends sooner than the cycle.
		if c.View, err = inv.NewView(context.WithoutCancel(ctx)); err != nil {
			return nil, err
		}
	}
	c.WriteTo(state)
	return c, nil
}
