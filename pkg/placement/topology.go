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

// scope is the nodes that a group may use, in ascending order.
type scope struct {
	nodes []int
	// narrowed, unless nil, are those of them that the Tree has chosen for members of Compact shapes.
	narrowed []int
}

// within returns the part of the scope that some of its nodes make up.
func (in scope) within(nodes []int) scope {
	switch {
	case in.narrowed == nil:
		return scope{nodes: nodes}
	case len(in.narrowed) == len(in.nodes):
		return scope{nodes, nodes}
	}
	return scope{nodes, slices.DeleteFunc(slices.Clone(nodes), func(node int) bool {
		_, found := slices.BinarySearch(in.narrowed, node)
		return !found
	})}
}

// scopeFor leaves out the nodes that none of a group's members may use.
func (s *search) scopeFor(g *Group, in scope) scope {
	if in.narrowed == nil || slices.ContainsFunc(g.AllShapeCounts(), func(members *ShapeCount) bool { return !s.Shapes[members.Shape].Compact }) {
		return in
	}
	return scope{in.narrowed, in.narrowed}
}

// scopes yields the sets of nodes that a group may be confined to, best first.
func (s *search) scopes(g *Group, in scope) iter.Seq[scope] {
	required := []scope{in}
	if g.Required != nil {
		required = nil
		for _, d := range tightestFirst(s.requiredDomains(g, in.nodes), g.Least(), totalCount(g.AllShapeCounts())) {
			required = append(required, in.within(d.nodes))
		}
	}
	switch {
	case !s.followsPreference(g):
		return slices.Values(required)
	case g.Preferred != nil:
		return s.eachCompacted(g, s.preferredScopes(g, required))
	case g == s.Root:
		// A narrower span in any of the required domains comes before a tighter one of those.
		return s.compacted(g, in.nodes, required)
	}
	return s.eachCompacted(g, slices.Values(required))
}

// preferredScopes yields sets of ever more preferred domains, and last the required scopes themselves.
func (s *search) preferredScopes(g *Group, required []scope) iter.Seq[scope] {
	return func(yield func(scope) bool) {
		// A smaller set anywhere comes before a larger one in a tighter required domain.
		sets := make([]*preferredSets, len(required))
		largest := 0
		for i, in := range required {
			sets[i] = s.newPreferredSets(g, in.nodes)
			largest = max(largest, len(sets[i].others))
		}
		for size := range largest + 1 {
			for i, set := range sets {
				if !set.yield(size, func(nodes []int) bool { return yield(required[i].within(nodes)) }) {
					return
				}
			}
		}
		slices.Values(required)(yield)
	}
}

func (s *search) requiredDomains(g *Group, nodes []int) []*domain {
	return slices.DeleteFunc(s.domains(g, g.Required, nodes), func(d *domain) bool { return !g.Required.Allows(d.id) })
}

// Allows reports whether a group that requires the topology may use a domain.
func (t *Topology) Allows(domain int) bool {
	return domain != NoDomain && (len(t.Home) == 0 || domain == t.Home[0])
}

// domains divides some nodes, and measures each part for a group.
func (s *search) domains(g *Group, t *Topology, nodes []int) (domains []*domain) {
	counts := map[int]int{}
	for _, members := range g.AllShapeCounts() {
		counts[members.Shape] += members.Count
	}
	s.greedyPart(func() {
		parts := s.divide(t, nodes)
		all := make([]domain, len(parts))
		for i, part := range parts {
			all[i].id, all[i].nodes = part.id, part.nodes
			domains = append(domains, &all[i])
		}
		for shape, count := range counts {
			for i, d := range domains {
				slots := s.slotsIn(parts[i], shape)
				d.most += min(slots.free, count)
				d.mostSpare += min(slots.spare, count)
				d.capacity += slots.spare * count
			}
		}
		s.own += len(parts) * len(counts)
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

func (s *search) newPreferredSets(g *Group, nodes []int) *preferredSets {
	p := &preferredSets{need: g.Least(), wanted: totalCount(g.AllShapeCounts())}
	for _, d := range s.domains(g, g.Preferred, nodes) {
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
