package contention

import (
	"cmp"
	"slices"

	"muster.dev/muster/pkg/placement"
)

// The network's tree decides among victim sets that do the same harm, but for the work that is lost.
// A gang gets no further pod evicted, and does not wait for a later one, to be compact.

func (v victimSet) harmsMoreThan(other victimSet) bool {
	v.cost[work], other.cost[work] = 0, 0
	return v.compare(other) > 0
}

// narrower returns a set that does no more harm than the best, and gives the gang the narrowest level
// and the fewest domains within it. It returns none if it finds none.
func (s *search) narrower(best victimSet) (found []victimSet) {
	lots := slices.DeleteFunc(s.Root.AllShapeCounts(), func(lot *placement.ShapeCount) bool { return !s.Shapes[lot.Shape].Compact })
	if len(lots) == 0 {
		return nil
	}
	try := func(domains [][]int) bool {
		within := s.setsWithin(domains, lots)
		if len(within) == 0 || within[0].harmsMoreThan(best) {
			return false
		}
		best, found = within[0], within[:1]
		return true
	}
	level := len(s.Tree) - 1
	for level >= 0 && !try(s.domainsAt(level, lots)) {
		level--
	}
	for _, below := range s.Tree[level+1:] {
		if nodes := s.fewest(divide(best.nodes, &placement.Topology{Domains: below}), lots, best.tier); len(nodes) < len(best.nodes) {
			try([][]int{nodes})
		}
	}
	return found
}

// domainsAt divides the required domains by a level. For replacements, the domains of their neighbours count as one.
func (s *search) domainsAt(level int, lots []*placement.ShapeCount) (domains [][]int) {
	nearby := map[int]bool{}
	for _, lot := range lots {
		for _, node := range s.Near[lot] {
			nearby[s.Tree[level][node]] = true
		}
	}
	for _, nodes := range s.domains {
		if len(nearby) == 0 {
			domains = append(domains, divide(nodes, &placement.Topology{Domains: s.Tree[level]})...)
		} else {
			domains = append(domains, slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !nearby[s.Tree[level][node]] }))
		}
	}
	return domains
}

// fewest returns the nodes of the domains that have free room, since that spares victims, and of the
// largest others that make up the rest once the groups up to a tier have left.
func (s *search) fewest(domains [][]int, lots []*placement.ShapeCount, tier int) (nodes []int) {
	need := min(totalCount(lots), s.Root.Least())
	m := newModel(s.Problem, lots, need, domains)
	if len(m.classes) == 0 {
		return slices.Concat(domains...)
	}
	smallest := m.classes[len(m.classes)-1]
	free := slices.Clone(smallest.slots)
	for _, g := range s.groups {
		if g.tier <= tier {
			for _, pod := range g.pods {
				m.release(pod, 1)
			}
		}
	}
	order := make([]int, len(domains))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(smallest.slots[b], smallest.slots[a]))
	})
	for _, domain := range order {
		if need > 0 || free[domain] > 0 {
			nodes, need = append(nodes, domains[domain]...), need-smallest.slots[domain]
		}
	}
	return nodes
}
