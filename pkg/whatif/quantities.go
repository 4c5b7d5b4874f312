package whatif

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/placement"
)

// maxQuantities bounds the model's size. Leaving a quantity out only makes the model more optimistic.
const maxQuantities = 16

// resourcePrefix begins the name of a quantity that is a resource, or devices.
const resourcePrefix = "a "

// quantity is something of which a node has only so much. The search takes a lack of it as proof that
// a member does not fit, so a plugin of the profile must enforce it.
type quantity struct {
	name, plugin string
	free         func(fwk.NodeInfo) int64
	// taken returns how much of it a pod on a node has. It is nil if only the gang's own members count.
	taken  func(asked fwk.Resource) int64
	demand map[*shape]int64
	// devices, unless nil, are the DRA devices that it is on some nodes, or on all.
	devices *devices.Count
}

// addQuantities fills in the room of the nodes and the demands of the shapes.
func (m *model) addQuantities() {
	byName := map[string]*quantity{}
	for _, s := range m.shapes {
		demands(s, func(name string, amount int64, q quantity) {
			if amount <= 0 || !s.profile.filters.Has(q.plugin) {
				return
			}
			if byName[name] == nil {
				q.name, q.demand = name, map[*shape]int64{}
				byName[name] = &q
			}
			byName[name].demand[s] = amount
		})
	}
	m.addDeviceQuantities(byName)
	kept := slices.Sorted(maps.Keys(byName))
	kept = kept[:min(len(kept), maxQuantities)]

	m.Nodes = make([]placement.Node, len(m.nodes))
	free := make([]int64, len(m.nodes)*len(kept))
	for i := range m.Nodes {
		m.Nodes[i].Free = free[i*len(kept):][:len(kept)]
	}
	for d, name := range kept {
		q := byName[name]
		m.quantities = append(m.quantities, q)
		// The plugin is never run on nodes that the model rules out, so it counts as having refused them.
		m.unschedulablePlugins.Insert(q.plugin)
		if m.devices == nil && q.plugin == names.NodeResourcesFit {
			for i, entry := range m.column("free "+name, q.free) {
				m.Nodes[i].Free[d] = entry.value
			}
		} else {
			for i, node := range m.nodes {
				m.Nodes[i].Free[d] = m.freeOf(q, node)
			}
		}
		for i, s := range m.shapes {
			m.Shapes[i].Demand = append(m.Shapes[i].Demand, q.demand[s])
		}
	}
}

// demands calls add with each quantity that a shape's pod takes of a node. Names begin with a letter
// that sorts them, for when there are too many: resources are kept first, then ports, then
// anti-affinities.
func demands(s *shape, add func(name string, amount int64, q quantity)) {
	pod := s.info
	asked := pod.CalculateResource().Resource
	fit := func(name v1.ResourceName, taken func(fwk.Resource) int64, free func(fwk.NodeInfo) int64) {
		add(resourcePrefix+string(name), taken(asked), quantity{plugin: names.NodeResourcesFit, free: free, taken: taken})
	}
	resource := func(name v1.ResourceName, of func(fwk.Resource) int64) {
		fit(name, of, func(n fwk.NodeInfo) int64 { return of(n.GetAllocatable()) - of(n.GetRequested()) })
	}
	resource(v1.ResourceCPU, fwk.Resource.GetMilliCPU)
	resource(v1.ResourceMemory, fwk.Resource.GetMemory)
	resource(v1.ResourceEphemeralStorage, fwk.Resource.GetEphemeralStorage)
	fit(v1.ResourcePods, func(fwk.Resource) int64 { return 1 }, func(n fwk.NodeInfo) int64 {
		return int64(n.GetAllocatable().GetAllowedPodNumber() - len(n.GetPods()))
	})
	for name := range asked.GetScalarResources() {
		if s.profile.ignores(name) {
			continue
		}
		of := func(r fwk.Resource) int64 { return r.GetScalarResources()[name] }
		fit(name, of, func(n fwk.NodeInfo) int64 {
			allocatable := of(n.GetAllocatable())
			if allocatable == 0 && s.demand != nil {
				return placement.Unlimited // Such a node is eligible only if DRA serves the resource.
			}
			return allocatable - of(n.GetRequested())
		})
	}

	for _, port := range util.GetHostPorts(pod.Pod) {
		if port.HostIP == "" {
			add(fmt.Sprint("b ", port.Protocol, port.HostPort), 1, quantity{plugin: names.NodePorts, free: func(fwk.NodeInfo) int64 { return 1 }})
		}
	}
	// Members with an anti-affinity to each other cannot share a node.
	for _, term := range selfAntiAffinityTerms(pod) {
		add(fmt.Sprint("c ", term.TopologyKey, " ", term.Selector), 1, quantity{plugin: names.InterPodAffinity, free: func(n fwk.NodeInfo) int64 {
			if _, has := n.Node().Labels[term.TopologyKey]; !has {
				return placement.Unlimited
			}
			return 1
		}})
	}
}
