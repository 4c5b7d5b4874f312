// Package devices places pods' claims for DRA devices on trial. The scheduler's own plugin cannot: it frees
// no victim's device, knows nothing of holds, and looks at every device of the cluster for each pod.
//
// A View counts the free devices that match a request, which bounds what a node can take. Where first come,
// first served is all that the allocator would do, the count decides. In any other case, and for every plan
// that is to be carried out, the allocator of k8s.io/dynamic-resource-allocation does.
package devices

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/utils/ptr"
)

// compiledExpressions is how many CEL selectors are kept compiled.
const compiledExpressions = 64

// Templates finds a ResourceClaimTemplate. It returns nil, and no error, if that is known not to exist.
type Templates func(namespace, name string) (*resourcev1.ResourceClaimTemplate, error)

// Inventory is a cluster's devices. It remembers which of them match a selector for as long as their ResourceSlice
// stays the same. It is safe for concurrent use.
type Inventory struct {
	// Templates may be nil. Then nothing is known of claims that do not exist.
	Templates Templates

	manager  fwk.SharedDRAManager
	features structured.Features
	cel      *cel.Cache

	// mu guards catalog, and the matches of its slices.
	mu      sync.Mutex
	catalog *Catalog
}

// NewInventory reads the scheduler's caches, with the feature gates of this process.
func NewInventory(manager fwk.SharedDRAManager) *Inventory {
	features := dynamicresources.AllocatorFeatures(feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	return &Inventory{
		manager: manager, features: features, catalog: &Catalog{},
		cel: cel.NewCache(compiledExpressions, cel.Features{EnableConsumableCapacity: features.ConsumableCapacity, EnableListTypeAttributes: features.ListTypeAttributes}),
	}
}

// Catalog is the ResourceSlices at one time. It never changes.
type Catalog struct {
	// Revision changes when a driver begins or ceases to publish devices for a node.
	Revision int

	slices map[*resourcev1.ResourceSlice]*slice
	// local has the slices of the current pools that are tied to one node, and shared the others.
	local  map[string][]pooledSlice
	shared []pooledSlice
	// drivers has those of the local slices of each node.
	drivers map[string]sets.Set[string]
}

type slice struct {
	*resourcev1.ResourceSlice
	ids []structured.DeviceID
	// selector is set if the slice has a node selector.
	selector *nodeaffinity.LazyErrorNodeSelector
	// simple is set if each device goes whole to one claim, whatever becomes of the others.
	simple bool
	// matches has, by the key of a Selection, which devices it selects.
	matches map[string]*matches
}

type pool struct {
	slices []*resourcev1.ResourceSlice
	// simple is set if the pool is complete and valid, and all its slices are simple.
	simple bool
}

type pooledSlice struct {
	*slice
	pool *pool
}

// inAllocatorsOrder is the order in which the allocator tries slices.
func inAllocatorsOrder(a, b pooledSlice) int {
	return cmp.Or(cmp.Compare(a.Spec.Driver, b.Spec.Driver), cmp.Compare(a.Spec.Pool.Name, b.Spec.Pool.Name), cmp.Compare(a.Name, b.Name))
}

// Catalog returns the current one.
func (inv *Inventory) Catalog() *Catalog {
	all, _ := inv.manager.ResourceSlices().ListWithDeviceTaintRules() // A lister does not fail.
	inv.mu.Lock()
	defer inv.mu.Unlock()
	last := inv.catalog
	if len(all) != len(last.slices) || slices.ContainsFunc(all, func(s *resourcev1.ResourceSlice) bool { return last.slices[s] == nil }) {
		inv.catalog = newCatalog(all, last)
	}
	return inv.catalog
}

// Drivers returns how many drivers publish devices that only one node has.
func (c *Catalog) Drivers(node string) int { return len(c.drivers[node]) }

func newCatalog(all []*resourcev1.ResourceSlice, last *Catalog) *Catalog {
	c := &Catalog{
		Revision: last.Revision, slices: make(map[*resourcev1.ResourceSlice]*slice, len(all)),
		local: map[string][]pooledSlice{}, drivers: map[string]sets.Set[string]{},
	}
	pools := map[[2]string]*pool{}
	for _, s := range all {
		if c.slices[s] = last.slices[s]; c.slices[s] == nil {
			c.slices[s] = newSlice(s)
		}
		id := [2]string{s.Spec.Driver, s.Spec.Pool.Name}
		switch p := pools[id]; {
		case p == nil || s.Spec.Pool.Generation > p.slices[0].Spec.Pool.Generation:
			pools[id] = &pool{slices: []*resourcev1.ResourceSlice{s}}
		case s.Spec.Pool.Generation == p.slices[0].Spec.Pool.Generation:
			p.slices = append(p.slices, s)
		}
	}
	for _, p := range pools {
		c.add(p)
	}
	if !maps.EqualFunc(c.drivers, last.drivers, sets.Set[string].Equal) {
		c.Revision++
	}
	return c
}

func (c *Catalog) add(p *pool) {
	p.simple = int64(len(p.slices)) == p.slices[0].Spec.Pool.ResourceSliceCount
	ids, devices := sets.New[structured.DeviceID](), 0
	for _, raw := range p.slices {
		s := pooledSlice{c.slices[raw], p}
		if len(p.slices) > 1 { // The API server checks that names are unique within one slice.
			ids, devices = ids.Insert(s.ids...), devices+len(s.ids)
		}
		p.simple = p.simple && s.simple && ids.Len() == devices
		if node := ptr.Deref(raw.Spec.NodeName, ""); node == "" {
			c.shared = append(c.shared, s)
		} else if len(s.ids) > 0 {
			c.local[node], c.drivers[node] = append(c.local[node], s), sets.New(raw.Spec.Driver).Union(c.drivers[node])
		}
	}
}

func newSlice(raw *resourcev1.ResourceSlice) *slice {
	s := &slice{ResourceSlice: raw, simple: len(raw.Spec.SharedCounters) == 0 && !ptr.Deref(raw.Spec.PerDeviceNodeSelection, false)}
	if raw.Spec.NodeSelector != nil {
		s.selector = nodeaffinity.NewLazyErrorNodeSelector(raw.Spec.NodeSelector)
	}
	for i := range raw.Spec.Devices {
		d := &raw.Spec.Devices[i]
		s.ids = append(s.ids, structured.MakeDeviceID(raw.Spec.Driver, raw.Spec.Pool.Name, d.Name))
		s.simple = s.simple && !isShareable(d) && len(d.ConsumesCounters)+len(d.BindingConditions) == 0
	}
	return s
}

func isShareable(d *resourcev1.Device) bool { return ptr.Deref(d.AllowMultipleAllocations, false) }

// reachedFrom returns the slices that may have a device for a node, in the allocator's order.
func (c *Catalog) reachedFrom(node *v1.Node) []pooledSlice {
	reached := slices.Clone(c.local[node.Name])
	for _, s := range c.shared {
		if s.selector != nil {
			if matches, _ := s.selector.Match(node); !matches { // The API server has validated it.
				continue
			}
		}
		reached = append(reached, s)
	}
	slices.SortFunc(reached, inAllocatorsOrder)
	return reached
}
