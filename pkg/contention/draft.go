package contention

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"
)

// draft is a choice that gives the gang its room in the model.
type draft struct {
	units []*unit
	cost  cost
	// tier is the highest among the units.
	tier int
}

func (d draft) compare(other draft) int {
	return cmp.Or(cmp.Compare(d.cost[violations], other.cost[violations]), cmp.Compare(d.tier, other.tier), d.cost.compare(other.cost))
}

// limits are what a draft may take.
type limits struct {
	tier         int
	breakBudgets bool
}

// drafts returns ways to make room in the scope with its units.
func (s *search) drafts(units []*unit) (drafts []draft) {
	tiers := s.sufficientTiers(units)
	if len(tiers) == 0 {
		return nil
	}
	// Members of a gang are cheap one by one while it has some to spare, and cheap in bulk once it is lost.
	fine := s.cut(units)
	cuts := []*cut{fine}
	if coarse := s.join(units, func(*Gang) bool { return true }); len(coarse) < len(units) {
		cuts = append(cuts, s.cut(coarse))
	}
	for _, c := range cuts {
		try := func(l limits) bool {
			taken, enough := s.clear(c, l)
			if enough {
				drafts = append(drafts, s.refine(taken, fine))
			} else {
				s.spare(taken...)
			}
			return enough
		}
		within := func(i int) bool { return try(limits{tier: tiers[i]}) }
		if higher := len(tiers) - 1; !within(0) && sort.Search(higher, func(i int) bool { return within(i + 1) }) == higher {
			try(limits{tier: tiers[0], breakBudgets: true})
			if higher > 0 {
				try(limits{tier: tiers[higher], breakBudgets: true})
			}
		}
	}
	return drafts
}

// sufficientTiers returns, in ascending order, the tiers up to which the units free enough.
func (s *search) sufficientTiers(units []*unit) (tiers []int) {
	if s.shortfall() == 0 {
		return []int{0}
	}
	for _, u := range slices.SortedFunc(slices.Values(units), func(a, b *unit) int { return cmp.Compare(a.tier, b.tier) }) {
		s.take(u)
		if s.shortfall() == 0 {
			tiers = append(tiers, u.tier)
		}
	}
	s.spare(units...)
	return slices.Compact(tiers)
}

// clear takes the best offer of any node until the gang has its room, and returns what it has taken.
func (s *search) clear(c *cut, l limits) (taken []*unit, enough bool) {
	m, best := market{search: s, cut: c, limits: l, gains: map[string]int{}}, &offers{}
	ask := func(nodes []int) {
		for _, node := range nodes {
			if o, ok := m.offer(node); ok {
				heap.Push(best, o)
			}
		}
	}
	for ask(s.domains[s.scope]); s.shortfall() > 0 && best.Len() > 0; {
		// An offer gets dearer as the shortfall shrinks and allowances are used up.
		stale := heap.Pop(best).(offer)
		o, ok := m.offer(stale.node)
		if !ok {
			continue
		}
		if o.compare(stale.price) > 0 {
			heap.Push(best, o)
			continue
		}
		touched := sets.New[int]()
		for _, u := range o.units {
			// The other members of a gang that is lost have become cheap.
			affected, whole := []*unit{u}, s.breaches[u.gang] == 0
			s.take(u)
			if whole && s.breaches[u.gang] > 0 {
				affected = c.byGang[u.gang]
			}
			for _, o := range candidates(affected) {
				touched.Insert(o.Node)
			}
		}
		taken = append(taken, o.units...)
		clear(m.gains)
		ask(sets.List(touched))
	}
	return taken, s.shortfall() == 0
}

// refine drafts those of the taken units' pods that are needed, and leaves none taken.
func (s *search) refine(taken []*unit, fine *cut) (d draft) {
	taken = s.spareNeedless(taken)
	s.spare(taken...)
	var pieces []*unit
	for _, u := range taken {
		if len(u.whole) > 1 {
			pieces = append(pieces, fine.byGang[u.gang]...)
		} else {
			pieces = append(pieces, u)
		}
	}
	s.take(pieces...)
	pieces = s.spareNeedless(pieces)
	d.cost = s.cost
	s.spare(pieces...)
	for _, u := range pieces {
		d.units, d.tier = append(d.units, u.whole...), max(d.tier, u.tier)
	}
	slices.SortFunc(d.units, func(a, b *unit) int { return cmp.Or(cheaper(a, b), cmp.Compare(a.id, b.id)) })
	return d
}

// spareNeedless spares each taken unit that the model can do without, the dearest first, and returns the others.
func (s *search) spareNeedless(units []*unit) []*unit {
	slices.SortStableFunc(units, cheaper)
	for _, u := range slices.Backward(units) {
		s.spare(u)
		if s.shortfall() > 0 {
			s.take(u)
		}
	}
	return chosen(units)
}
