package estimate

import (
	"cmp"
	"math"
	"slices"

	"muster.dev/muster/pkg/placement"
)

// room has the free quantities of each node.
type room struct {
	quantities int
	free       []int64
}

// placed is a pod on a node.
type placed struct {
	node  int
	takes []int64
}

func (r room) on(node int) []int64 { return r.free[node*r.quantities:][:r.quantities] }

// give adds the room of some pods or, with a sign of -1, takes it.
func (r room) give(pods []placed, sign int64) {
	for _, p := range pods {
		for q, amount := range p.takes {
			r.on(p.node)[q] += sign * amount
		}
	}
}

func (s *simulation) copyOf(r room) room {
	s.steps += len(s.nodes)
	return room{r.quantities, slices.Clone(r.free)}
}

// slots returns how many pods of a shape would fit.
func (s *simulation) slots(r room, sh *shape) (slots int) {
	s.steps += len(sh.usable.indexes)
	for _, node := range sh.usable.indexes {
		slots += sh.slotsIn(r.on(node))
	}
	return slots
}

// fullestFirst orders the nodes of a gang by what is free on them now.
func (s *simulation) fullestFirst(e *entry) []int {
	const sortSteps = 10
	s.steps += sortSteps * len(e.usable.indexes)
	members := make([]float64, len(s.nodes))
	for _, node := range e.usable.indexes {
		members[node] = math.Inf(1)
		for q, amount := range e.main.takes {
			if amount > 0 {
				members[node] = min(members[node], float64(s.free.on(node)[q])/float64(amount))
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(e.usable.indexes), func(a, b int) int { return cmp.Compare(members[a], members[b]) })
}

// plan gives each member the first of some nodes that has room. It returns nil if that fails, and leaves the room as it was.
func (s *simulation) plan(e *entry, r room, nodes []int) []placed {
	plan, ok := s.place(e.root, r, nodes)
	if r.give(plan, 1); !ok {
		return nil
	}
	return plan
}

// place takes the room of what it returns, whether that is all of the part or not.
func (s *simulation) place(p *part, r room, nodes []int) ([]placed, bool) {
	if p.domains == nil {
		return s.placeWithin(p, r, nodes)
	}
	s.steps += len(nodes)
	var domains []int
	nodesOf := map[int][]int{}
	for _, node := range nodes {
		if domain := p.domains[node]; domain != placement.NoDomain && (p.home == placement.NoDomain || p.home == domain) {
			if nodesOf[domain] = append(nodesOf[domain], node); len(nodesOf[domain]) == 1 {
				domains = append(domains, domain)
			}
		}
	}
	for _, domain := range domains {
		plan, ok := s.placeWithin(p, r, nodesOf[domain])
		if ok {
			return plan, true
		}
		r.give(plan, 1)
	}
	return nil, false
}

func (s *simulation) placeWithin(p *part, r room, nodes []int) (plan []placed, ok bool) {
	for _, child := range p.parts {
		more, ok := s.place(child, r, nodes)
		if plan = append(plan, more...); !ok {
			return plan, false
		}
	}
	for _, l := range p.lots {
		left := l.count
		for _, node := range nodes {
			for s.steps++; left > 0 && l.usable.has(node) && l.slotsIn(r.on(node)) > 0; left-- {
				plan = append(plan, placed{node, l.takes})
				r.give(plan[len(plan)-1:], -1)
			}
			if left == 0 {
				break
			}
		}
		if left > 0 {
			return plan, false
		}
	}
	return plan, true
}
