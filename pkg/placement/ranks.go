package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// The search counts members, and does not tell them apart. So when it has a plan, the steps of members
// that could take each other's place are put in the order of the tree, and given to them in the order of
// their ranks. A domain is then entered once. Segments that are alike change places in the same way.

// pool is the steps of lots whose members could take each other's place.
type pool struct {
	lots  []*ShapeCount
	steps []int
	// within are the topologies of the groups around them, the outermost first.
	within []*Topology
}

type poolKey struct {
	// kinds tells the groups around the lots, and own is set for a lot that must keep its steps.
	kinds string
	shape int
	own   *ShapeCount
}

type ranking struct {
	*search
	steps []Step
	// stepsOf has the indexes of each lot's steps.
	stepsOf map[*ShapeCount][]int
	pools   map[poolKey]*pool
}

// inRankOrder sets the Lot and the Member of each step. The shapes and nodes keep their order.
func (s *search) inRankOrder(steps []Step) []Step {
	if len(steps) < 2 {
		return steps
	}
	r := ranking{search: s, steps: steps, stepsOf: map[*ShapeCount][]int{}, pools: map[poolKey]*pool{}}
	for i, step := range steps {
		r.stepsOf[step.Lot] = append(r.stepsOf[step.Lot], i)
	}
	r.addToPools(s.Root, "", nil)
	first := slices.MinFunc(steps, func(a, b Step) int { return cmp.Compare(a.Lot.Rank, b.Lot.Rank) }).Node
	byTree := func(a, b int) int { return s.Tree.compareFrom(first, a, b) }
	firstNodes := r.firstNodes(byTree)
	for _, p := range r.pools {
		slices.SortStableFunc(p.steps, func(i, j int) int {
			a, b := steps[i].Node, steps[j].Node
			// These need not be levels of the tree, yet their domains must stay together.
			for _, t := range p.within {
				if t.Domains[a] != t.Domains[b] {
					return byTree(*firstNodes[domainKeyOf(t, a)], *firstNodes[domainKeyOf(t, b)])
				}
			}
			return byTree(a, b)
		})
		next := p.steps
		for _, lot := range p.lots {
			for member := range r.stepsOf[lot] {
				steps[next[0]].Lot, steps[next[0]].Member, next = lot, member, next[1:]
			}
		}
	}
	return steps
}

// domainKey names a domain of a topology. Topologies of one label share their Domains.
type domainKey struct {
	domains *int
	id      int
}

func domainKeyOf(t *Topology, node int) domainKey { return domainKey{&t.Domains[0], t.Domains[node]} }

// firstNodes returns the first node of the plan in each domain.
func (r ranking) firstNodes(compare func(a, b int) int) map[domainKey]*int {
	firsts := map[domainKey]*int{}
	for _, p := range r.pools {
		for _, t := range p.within {
			for _, i := range p.steps {
				if key, node := domainKeyOf(t, r.steps[i].Node), r.steps[i].Node; firsts[key] == nil || compare(node, *firsts[key]) < 0 {
					firsts[key] = &node
				}
			}
		}
	}
	return firsts
}

// addToPools goes through a group's lots and parts by rank, so that each pool has its lots in that order.
func (r ranking) addToPools(g *Group, kinds string, within []*Topology) {
	for _, t := range []*Topology{g.Required, g.Preferred} {
		if t != nil {
			within = append(slices.Clip(within), t)
		}
	}
	if g.Required != nil || g.Preferred != nil {
		kinds += r.kindOf(g)
	}
	type entry struct {
		lot  *ShapeCount
		part *Group
		rank int
	}
	var entries []entry
	for _, lot := range g.Lots {
		entries = append(entries, entry{lot: lot, rank: lot.Rank})
	}
	for _, part := range g.Parts {
		if lots := part.AllShapeCounts(); len(lots) > 0 {
			entries = append(entries, entry{part: part, rank: slices.MinFunc(lots, func(a, b *ShapeCount) int { return cmp.Compare(a.Rank, b.Rank) }).Rank})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.rank, b.rank) })
	for _, e := range entries {
		if e.part != nil {
			r.addToPools(e.part, kinds, within)
			continue
		}
		key := poolKey{kinds: kinds, shape: e.lot.Shape}
		if len(r.Near[e.lot]) > 0 {
			key.own = e.lot
		}
		p := cmp.Or(r.pools[key], &pool{within: within})
		r.pools[key], p.lots, p.steps = p, append(p.lots, e.lot), append(p.steps, r.stepsOf[e.lot]...)
	}
}

// kindOf is equal for groups with a topology that could take each other's place in the plan.
func (r ranking) kindOf(g *Group) string {
	counts, unique := map[int]int{}, g.Preferred != nil || len(g.Required.Home) > 0
	var inner []string
	var add func(*Group)
	add = func(g *Group) {
		for _, lot := range g.Lots {
			counts[lot.Shape] += len(r.stepsOf[lot])
			unique = unique || len(r.Near[lot]) > 0
		}
		for _, part := range g.Parts {
			if part.Required != nil || part.Preferred != nil {
				inner = append(inner, r.kindOf(part))
			} else {
				add(part)
			}
		}
	}
	if add(g); unique {
		return fmt.Sprintf("(%p)", g)
	}
	maps.DeleteFunc(counts, func(_, count int) bool { return count == 0 })
	slices.Sort(inner)
	return fmt.Sprint("(", &g.Required.Domains[0], counts, inner, ")")
}
