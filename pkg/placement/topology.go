package placement

import (
	"cmp"
	"iter"
	"slices"
)

// lastDomainsPerSize is how many choices of the last domain are tried for each size of a preferred set.
const lastDomainsPerSize = 16

// domain is a topology's domain within a scope, as one group sees it.
type domain struct {
	id    int
	nodes []int
	// most bounds the members that fit, and mostSpare those that fit beside the
	// groups that were chosen earlier.
	most, mostSpare int
	// capacity is like mostSpare, but not capped at the group's size, so it tells apart domains that all hold it.
	capacity int
}

// scopes yields the sets of nodes that a group may be confined to, best first.
func (s *search) scopes(g *Group, scope []int) iter.Seq[[]int] {
	required := [][]int{scope}
	if g.Required != nil {
		required = nil
		for _, d := range tightestFirst(s.requiredDomains(g, scope), g.Least(), totalCount(g.AllShapeCounts())) {
			required = append(required, d.nodes)
		}
	}
	if !s.followsPreference(g) {
		return slices.Values(required)
	}
	return func(yield func([]int) bool) {
		// A smaller set anywhere comes before a larger one in a tighter required domain.
		sets := make([]*preferredSets, len(required))
		largest := 0
		for i, nodes := range required {
			sets[i] = s.newPreferredSets(g, nodes)
			largest = max(largest, len(sets[i].others))
		}
		for size := range largest + 1 {
			for _, set := range sets {
				if !set.yield(size, yield) {
					return
				}
			}
		}
		slices.Values(required)(yield)
	}
}

func (s *search) requiredDomains(g *Group, scope []int) []*domain {
	placed := g.Required.Home
	return slices.DeleteFunc(s.domains(g, g.Required, scope), func(d *domain) bool { return len(placed) > 0 && d.id != placed[0] })
}

// domains divides a scope, and measures each part for a group.
func (s *search) domains(g *Group, t *Topology, scope []int) (domains []*domain) {
	counts := map[int]int{}
	for _, members := range g.AllShapeCounts() {
		counts[members.Shape] += members.Count
	}
	byID := map[int]*domain{}
	for _, node := range scope {
		id := t.Domains[node]
		if id == NoDomain {
			continue
		}
		if byID[id] == nil {
			byID[id] = &domain{id: id}
			domains = append(domains, byID[id])
		}
		byID[id].nodes = append(byID[id].nodes, node)
	}
	s.greedyPart(func() {
		for _, d := range domains {
			for shape, count := range counts {
				slots, spare := 0, 0
				for _, node := range d.nodes {
					slots += s.slots(shape, node, s.free)
					spare += s.slots(shape, node, s.spare)
				}
				d.most += min(slots, count)
				d.mostSpare += min(spare, count)
				d.capacity += spare * count
			}
		}
		s.own += len(scope) * (1 + len(counts))
	})
	return domains
}

// tightestFirst returns the domains that may hold need members. Those that hold all that are wanted
// come first, the smallest ahead, so that large ones stay free.
func tightestFirst(domains []*domain, need, wanted int) []*domain {
	domains = slices.DeleteFunc(slices.Clone(domains), func(d *domain) bool { return d.most < need })
	slices.SortStableFunc(domains, func(a, b *domain) int {
		return cmp.Or(cmp.Compare(min(b.mostSpare, wanted), min(a.mostSpare, wanted)), cmp.Compare(a.capacity, b.capacity))
	})
	return domains
}

func largestDomainFirst(a, b *domain) int {
	return cmp.Or(cmp.Compare(b.mostSpare, a.mostSpare), cmp.Compare(b.capacity, a.capacity))
}

// preferredSets makes sets of few domains for a group. A set has the domains of the group's placed
// members, the largest of the others, and last the smallest that makes up the rest.
type preferredSets struct {
	placed, others []*domain
	need, wanted   int
}

func (s *search) newPreferredSets(g *Group, scope []int) *preferredSets {
	p := &preferredSets{need: g.Least(), wanted: totalCount(g.AllShapeCounts())}
	for _, d := range s.domains(g, g.Preferred, scope) {
		if slices.Contains(g.Preferred.Home, d.id) {
			p.placed = append(p.placed, d)
		} else if d.most > 0 {
			p.others = append(p.others, d)
		}
	}
	slices.SortStableFunc(p.others, largestDomainFirst)
	return p
}

// yield yields the sets that add size domains to those of the placed members.
func (p *preferredSets) yield(size int, yield func([]int) bool) bool {
	if size > len(p.others) {
		return true
	}
	base := slices.Concat(p.placed, p.others[:max(size-1, 0)])
	most := 0
	for _, d := range base {
		most += d.most
	}
	if size == 0 {
		return most < p.need || yield(nodesOf(base...))
	}
	lastDomains := tightestFirst(p.others[size-1:], p.need-most, p.wanted-most)
	if size > 1 {
		lastDomains = lastDomains[:min(len(lastDomains), lastDomainsPerSize)]
	}
	for _, last := range lastDomains {
		if !yield(nodesOf(append(base, last)...)) {
			return false
		}
	}
	return true
}

func nodesOf(domains ...*domain) []int {
	var nodes []int
	for _, d := range domains {
		nodes = append(nodes, d.nodes...)
	}
	slices.Sort(nodes)
	return nodes
}

func totalCount(shapeCounts []*ShapeCount) int {
	n := 0
	for _, members := range shapeCounts {
		n += members.Count
	}
	return n
}
