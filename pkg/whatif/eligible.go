package whatif

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/placement"
)

// A shape's eligible nodes are those that can ever take one of its members. Too many do no harm, since a member
// passes every Filter before it is placed on trial. So as few Filters as possible run here.

// fewNodesDivisor says which part of the nodes is so few that filtering them is cheaper than a cache of all.
const fewNodesDivisor = 8

// eligible returns them in ascending order. It skips the plugins that may accept a node once another member is placed.
func (m *model) eligible(index int, nodes []int) []int {
	s := m.shapes[index]
	s.resolvableNodes, s.anySizeCache = nil, nil
	if !m.preFilter(s) {
		if s.cycle.blocked.Code() == fwk.Unschedulable {
			s.resolvableNodes = nodes
		}
		return nil
	}
	s.scoring = s.cycle
	static := *s.cycle
	static.countsOnly = true
	if skipped := m.nonMonotonicPlugins(s); skipped.Len() > 0 {
		s.nonMonotonic = true
		m.unschedulablePlugins.Insert(skipped.UnsortedList()...)
		static = *static.without(skipped)
	}
	var statuses []*fwk.Status
	switch selected, few := m.selectedNodes(s); {
	case few:
		nodes, statuses = selected, m.filter(s, &static, selected)
	case len(nodes) < len(m.all) || !s.profile.ReusesResults() || m.devices != nil:
		statuses = m.filter(s, &static, nodes)
	default:
		statuses = m.filterWithCache(index, &static)
	}
	for i, node := range nodes {
		if statuses[i].Code() != fwk.UnschedulableAndUnresolvable {
			s.resolvableNodes = append(s.resolvableNodes, node)
		}
	}
	return m.askExtenders(s, passed(nodes, statuses))
}

// without returns a copy of a cycle that skips some Filters. A stateful plugin shares its state with the copy.
func (c cycle) without(plugins sets.Set[string]) *cycle {
	c.state = c.state.Clone()
	c.state.SetSkipFilterPlugins(c.state.GetSkipFilterPlugins().Union(plugins))
	return &c
}

// noRoom stands for what NodeResourcesFit would say.
var noRoom = fwk.NewStatus(fwk.Unschedulable)

// filterWithCache filters all nodes. Without a cache for just this kind of pod, it takes one that
// pods of all sizes share, and lets the model's quantities decide where there is room.
func (m *model) filterWithCache(index int, c *cycle) []*fwk.Status {
	s, cached := m.shapes[index], m.shapes[index].resultCache
	if cached == nil {
		cached = s.profile.cacheForAnySize(c.pod)
		s.anySizeCache = cached
		m.refreshCache(cached, s, m.heldIndexes)
	}
	for _, r := range cached.refusals {
		m.record(r.refusal)
	}
	allCached := cachedFilters.IsSuperset(s.profile.active(c.state)) && c.allowed.AllNodes() && len(s.excluded) == 0
	statuses := make([]*fwk.Status, len(m.all))
	var unknown, passedCached []int
	for node, entry := range cached.nodes {
		switch {
		case entry.nodeResult == nil:
			unknown = append(unknown, node)
		case entry.refusal != nil:
			statuses[node] = entry.refusal
		case cached.anySize && !m.hasRoom(index, node):
			statuses[node] = noRoom
		case !allCached:
			passedCached = append(passedCached, node)
		}
	}
	for i, status := range m.filter(s, c, unknown) {
		statuses[unknown[i]] = status
	}
	if len(passedCached) > 0 {
		for i, status := range m.filter(s, c.without(cachedFilters), passedCached) {
			statuses[passedCached[i]] = status
		}
	}
	return statuses
}

func (m *model) hasRoom(shape, node int) bool {
	return placement.Times(m.Shapes[shape].Demand, m.Nodes[node].Free) > 0
}

// largeEnough returns those of some nodes that would have the resources for a shape without their pods.
func (m *model) largeEnough(shape int, nodes []int) []int {
	nodes = slices.Clone(nodes)
	for d, amount := range m.Shapes[shape].Demand {
		if q := m.quantities[d]; q.taken != nil && m.devices == nil {
			allocatable := m.column("allocatable "+q.name, func(n fwk.NodeInfo) int64 { return q.taken(n.GetAllocatable()) })
			nodes = slices.DeleteFunc(nodes, func(node int) bool { return amount > max(m.Nodes[node].Free[d], allocatable[node].value) })
		}
	}
	return nodes
}

// lackingResources has a bit for each of the quantities that NodeResourcesFit would find a node short of.
func (m *model) lackingResources(shape, node int) (lacking uint) {
	for d, amount := range m.Shapes[shape].Demand {
		if amount > 0 && amount > m.Nodes[node].Free[d] && m.quantities[d].plugin == names.NodeResourcesFit {
			lacking |= 1 << d
		}
	}
	return lacking
}

// refusedAlike returns one of each set of nodes that refuse a shape for the same reasons, with the size of that set.
func (m *model) refusedAlike(shape int, nodes []int) (examples, counts []int) {
	s, onTrial := m.shapes[shape], sets.New[int]()
	if s.anySizeCache == nil || !s.cycle.allowed.AllNodes() || len(s.excluded) > 0 || len(m.quantities) == maxQuantities {
		return nodes, slices.Repeat([]int{1}, len(nodes))
	}
	for _, t := range m.trials {
		onTrial.Insert(t.index)
	}
	type reasons struct {
		cached  *nodeResult
		lacking uint
	}
	places := map[reasons]int{}
	for _, node := range nodes {
		r := reasons{s.anySizeCache.nodes[node].nodeResult, m.lackingResources(shape, node)}
		if r.cached != nil && (r.lacking != 0 || r.cached.refusal != nil) && !onTrial.Has(node) {
			if place, known := places[r]; known {
				counts[place]++
				continue
			}
			places[r] = len(examples)
		}
		examples, counts = append(examples, node), append(counts, 1)
	}
	return examples, counts
}

// selectedNodes returns some nodes outside of which a shape's node selector or affinity allows none, if those are few.
func (m *model) selectedNodes(s *shape) (nodes []int, few bool) {
	if len(m.nodes) < len(m.all) || !s.profile.filters.Has(names.NodeAffinity) {
		return nil, false
	}
	consider := func(selected []int) {
		if len(selected) <= len(m.all)/fewNodesDivisor && (!few || len(selected) < len(nodes)) {
			nodes, few = selected, true
		}
	}
	spec := &s.next().Spec
	for key, value := range spec.NodeSelector {
		consider(m.network.labelled(key, value))
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		if selected, ok := m.network.selectedByAny(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms); ok {
			consider(selected)
		}
	}
	if few {
		m.unschedulablePlugins.Insert(names.NodeAffinity)
	}
	return slices.Clone(nodes), few
}

// selectedByAny returns nodes outside of which none of some terms matches. It fails unless each term lists values or names.
func (n *Network) selectedByAny(terms []v1.NodeSelectorTerm) (nodes []int, ok bool) {
	listsValues := func(r v1.NodeSelectorRequirement) bool { return r.Operator == v1.NodeSelectorOpIn }
	for _, term := range terms {
		if i := slices.IndexFunc(term.MatchFields, listsValues); i >= 0 {
			for _, name := range term.MatchFields[i].Values {
				if node, exists := n.index(name); exists {
					nodes = append(nodes, node)
				}
			}
			continue
		}
		var fewest []int
		found := false
		for _, r := range term.MatchExpressions {
			if !listsValues(r) {
				continue
			}
			var selected []int
			for _, value := range r.Values {
				selected = append(selected, n.labelled(r.Key, value)...)
			}
			if !found || len(selected) < len(fewest) {
				fewest, found = selected, true
			}
		}
		if !found {
			return nil, false
		}
		nodes = append(nodes, fewest...)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), true
}
