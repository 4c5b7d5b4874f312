package contention

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"
)

// victimSet is a choice of groups that makes enough room in the model. The plugins may still refuse it.
type victimSet struct {
	groups []*victimGroup
	cost   cost
	// tier is the highest among the groups.
	tier int
	// nodes are the domain in which it makes room.
	nodes []int
}

func (v victimSet) compare(other victimSet) int {
	return cmp.Or(cmp.Compare(v.cost[violations], other.cost[violations]), cmp.Compare(v.tier, other.tier), v.cost.compare(other.cost))
}

// limits restrict which groups may be chosen.
type limits struct {
	tier         int
	breakBudgets bool
}

// victimSets returns ways to make room in the current domain, given the groups in it.
func (s *search) victimSets(groups []*victimGroup) (found []victimSet) {
	tiers := s.sufficientTiers(groups)
	if len(tiers) == 0 {
		return nil
	}
	// Members of a gang are cheap one by one while it stays above its minimum. Once it is lost, the rest
	// of it costs little more. So try both: pod by pod, and gang by gang.
	byPod := s.newGrouping(groups)
	groupings := []*grouping{byPod}
	if joined := s.join(groups, func(*Gang) bool { return true }); len(joined) < len(groups) {
		groupings = append(groupings, s.newGrouping(joined))
	}
	for _, by := range groupings {
		try := func(l limits) bool {
			chosen, enough := s.makeRoom(by, l)
			if enough {
				found = append(found, s.refine(chosen, byPod))
			} else {
				s.spare(chosen...)
			}
			return enough
		}
		// Look for the lowest tier that is enough without breaking a disruption budget.
		if try(limits{tier: tiers[0]}) {
			continue
		}
		higher := tiers[1:]
		if sort.Search(len(higher), func(i int) bool { return try(limits{tier: higher[i]}) }) < len(higher) {
			continue
		}
		try(limits{tier: tiers[0], breakBudgets: true})
		if len(higher) > 0 {
			try(limits{tier: higher[len(higher)-1], breakBudgets: true})
		}
	}
	return found
}

// sufficientTiers returns, in ascending order, each tier for which the groups up to it free enough room.
func (s *search) sufficientTiers(groups []*victimGroup) (tiers []int) {
	if s.shortfall() == 0 {
		return []int{0}
	}
	for _, g := range slices.SortedFunc(slices.Values(groups), func(a, b *victimGroup) int { return cmp.Compare(a.tier, b.tier) }) {
		s.choose(g)
		if s.shortfall() == 0 {
			tiers = append(tiers, g.tier)
		}
	}
	s.spare(groups...)
	return slices.Compact(tiers)
}

// makeRoom chooses the best option of any node until the gang has its room, and returns what it has chosen.
func (s *search) makeRoom(by *grouping, l limits) (chosen []*victimGroup, enough bool) {
	f, best := optionFinder{search: s, grouping: by, limits: l, gains: map[string]int{}}, &optionHeap{}
	addOptions := func(nodes []int) {
		for _, node := range nodes {
			if o, ok := f.cheapestOn(node); ok {
				heap.Push(best, o)
			}
		}
	}
	for addOptions(s.domains[s.scope]); s.shortfall() > 0 && best.Len() > 0; {
		// An option gets costlier as the shortfall shrinks and allowances are used up, so work it out again.
		stale := heap.Pop(best).(nodeOption)
		o, ok := f.cheapestOn(stale.node)
		if !ok {
			continue
		}
		if o.compare(stale.costPerGain) > 0 {
			heap.Push(best, o)
			continue
		}
		touched := sets.New[int]()
		for _, g := range o.groups {
			// Once a gang is lost, its other members are cheap, so their nodes get new options too.
			affected, intact := []*victimGroup{g}, s.lossCauses[g.gang] == 0
			s.choose(g)
			if intact && s.lossCauses[g.gang] > 0 {
				affected = by.byGang[g.gang]
			}
			for _, pod := range podsOf(affected) {
				touched.Insert(pod.Node)
			}
		}
		chosen = append(chosen, o.groups...)
		clear(f.gains)
		addOptions(sets.List(touched))
	}
	return chosen, s.shortfall() == 0
}

// refine makes a victimSet of only those chosen pods that are needed. It leaves no group chosen.
func (s *search) refine(chosen []*victimGroup, byPod *grouping) (v victimSet) {
	chosen = s.spareUnneeded(chosen)
	s.spare(chosen...)
	var pieces []*victimGroup
	for _, g := range chosen {
		if len(g.origins) > 1 {
			pieces = append(pieces, byPod.byGang[g.gang]...)
		} else {
			pieces = append(pieces, g)
		}
	}
	s.choose(pieces...)
	pieces = s.spareUnneeded(pieces)
	v.cost, v.nodes = s.cost, s.domains[s.scope]
	s.spare(pieces...)
	for _, g := range pieces {
		v.groups, v.tier = append(v.groups, g.origins...), max(v.tier, g.tier)
	}
	slices.SortFunc(v.groups, func(a, b *victimGroup) int { return cmp.Or(cheaper(a, b), cmp.Compare(a.id, b.id)) })
	return v
}

// spareUnneeded spares each group that the model can do without, the costliest first, and returns the others.
func (s *search) spareUnneeded(groups []*victimGroup) []*victimGroup {
	slices.SortStableFunc(groups, cheaper)
	for _, g := range slices.Backward(groups) {
		s.spare(g)
		if s.shortfall() > 0 {
			s.choose(g)
		}
	}
	return onlyChosen(groups)
}
