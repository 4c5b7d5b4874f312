package placement

import (
	"cmp"
	"iter"
	"slices"
)

// closersPerSize is how many last domains are tried for each size of a preferred set.
const closersPerSize = 16

// domain is a topology's domain within a scope, as one group sees it.
type domain struct {
	id    int
	nodes []int
	// most bounds the members that fit, and mostSpare those that fit beside the
	// groups that were chosen earlier.
	most, mostSpare int
	// roominess compares domains that hold the group several times over.
	roominess int
}

// scopes yields the sets of nodes that a group may be confined to, best first.
func (s *search) scopes(g *Group, scope []int) iter.Seq[[]int] {
	required := [][]int{scope}
	if g.Required != nil {
		required = nil
		for _, d := range tightestFirst(s.requiredDomains(g, scope), g.Least(), members(g.AllLots())) {
			required = append(required, d.nodes)
		}
	}
	if g.Preferred == nil || !s.preferring {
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
	home := g.Required.Home
	return slices.DeleteFunc(s.domains(g, g.Required, scope), func(d *domain) bool { return len(home) > 0 && d.id != home[0] })
}

// domains divides a scope, and measures each part for a group.
func (s *search) domains(g *Group, t *Topology, scope []int) (domains []*domain) {
	counts := map[int]int{}
	for _, lot := range g.AllLots() {
		counts[lot.Shape] += lot.Count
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
	s.fast(func() {
		for _, d := range domains {
			for shape, count := range counts {
				slots, spare := 0, 0
				for _, node := range d.nodes {
					slots += s.slots(shape, node, s.free)
					spare += s.slots(shape, node, s.spare)
				}
				d.most += min(slots, count)
				d.mostSpare += min(spare, count)
				d.roominess += spare * count
			}
		}
		s.own += len(scope) * (1 + len(counts))
	})
	return domains
}

// tightestFirst returns the domains that may hold need members. Those that hold
// all that are wanted come first, the tightest ahead, so that roomy ones stay free.
func tightestFirst(domains []*domain, need, wanted int) []*domain {
	domains = slices.DeleteFunc(slices.Clone(domains), func(d *domain) bool { return d.most < need })
	slices.SortStableFunc(domains, func(a, b *domain) int {
		return cmp.Or(cmp.Compare(min(b.mostSpare, wanted), min(a.mostSpare, wanted)), cmp.Compare(a.roominess, b.roominess))
	})
	return domains
}

func roomiestFirst(a, b *domain) int {
	return cmp.Or(cmp.Compare(b.mostSpare, a.mostSpare), cmp.Compare(b.roominess, a.roominess))
}

// preferredSets makes sets of few domains for a group. A set has the group's home
// domains, the roomiest of the others, and last the tightest that makes up the rest.
type preferredSets struct {
	home, others []*domain
	need, wanted int
}

func (s *search) newPreferredSets(g *Group, scope []int) *preferredSets {
	p := &preferredSets{need: g.Least(), wanted: members(g.AllLots())}
	for _, d := range s.domains(g, g.Preferred, scope) {
		if slices.Contains(g.Preferred.Home, d.id) {
			p.home = append(p.home, d)
		} else if d.most > 0 {
			p.others = append(p.others, d)
		}
	}
	slices.SortStableFunc(p.others, roomiestFirst)
	return p
}

// yield offers the sets that add size domains to the home ones.
func (p *preferredSets) yield(size int, yield func([]int) bool) bool {
	if size > len(p.others) {
		return true
	}
	base := slices.Concat(p.home, p.others[:max(size-1, 0)])
	most := 0
	for _, d := range base {
		most += d.most
	}
	if size == 0 {
		return most < p.need || yield(nodesOf(base...))
	}
	closers := tightestFirst(p.others[size-1:], p.need-most, p.wanted-most)
	if size > 1 {
		closers = closers[:min(len(closers), closersPerSize)]
	}
	for _, closer := range closers {
		if !yield(nodesOf(append(base, closer)...)) {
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

func members(lots []*Lot) int {
	n := 0
	for _, lot := range lots {
		n += lot.Count
	}
	return n
}
