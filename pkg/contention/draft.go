package contention

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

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

// draft makes room in the scope with the units of a cut, and returns them as units of the finest cut.
func (s *search) draft(scope []int, c, fine *cut) (_ draft, ok bool) {
	var units []*unit
	for _, l := range s.attempts(scope, c) {
		if units, ok = s.clear(scope, c, l); ok {
			break
		}
		s.spare(units...)
	}
	if !ok {
		return draft{}, false
	}
	units = s.spareNeedless(units)
	s.spare(units...)

	var pieces []*unit
	for _, u := range units {
		for _, p := range u.pods {
			if piece := fine.of[p]; !piece.taken {
				s.take(piece)
				pieces = append(pieces, piece)
			}
		}
	}
	d := draft{units: s.spareNeedless(pieces)}
	d.cost = s.cost
	for _, u := range d.units {
		d.tier = max(d.tier, u.tier)
	}
	s.spare(d.units...)
	return d, true
}

// attempts returns ever wider limits, from the lowest tier that frees enough.
func (s *search) attempts(scope []int, c *cut) (attempts []limits) {
	var units []*unit
	for _, node := range scope {
		units = append(units, c.onNode[node]...)
	}
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(a.tier, b.tier) })
	if s.shortfall() == 0 {
		return []limits{{}}
	}
	var taken []*unit
	for _, u := range units {
		if !u.taken {
			s.take(u)
			taken = append(taken, u)
		}
		if s.shortfall() == 0 && !slices.Contains(attempts[max(len(attempts)-1, 0):], limits{tier: u.tier}) {
			attempts = append(attempts, limits{tier: u.tier})
		}
	}
	s.spare(taken...)
	if len(attempts) == 0 {
		return nil
	}
	return append(attempts, limits{tier: math.MaxInt, breakBudgets: true})
}

// clear takes the best offer of any node until the gang has its room, and returns what it has taken.
func (s *search) clear(scope []int, c *cut, l limits) (taken []*unit, enough bool) {
	best := &offers{}
	ask := func(node int) {
		if o, ok := s.offer(node, c, l); ok {
			heap.Push(best, o)
		}
	}
	for _, node := range scope {
		ask(node)
	}
	for s.shortfall() > 0 && best.Len() > 0 {
		// An offer gets dearer as the shortfall shrinks and allowances are used up.
		stale := heap.Pop(best).(offer)
		o, ok := s.offer(stale.node, c, l)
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
			affected, g := []*unit{u}, u.pods[0].Gang
			whole := s.breaches[g] == 0
			if s.take(u); whole && s.breaches[g] > 0 {
				affected = c.byGang[g]
			}
			for _, o := range occupants(affected) {
				touched.Insert(o.Node)
			}
		}
		taken = append(taken, o.units...)
		for _, node := range sets.List(touched) {
			ask(node)
		}
	}
	return taken, s.shortfall() == 0
}

// offer is the cheapest way to make room for one more member on a node.
type offer struct {
	node  int
	units []*unit
	price
}

func (s *search) offer(node int, c *cut, l limits) (offer, bool) {
	before, shortfall := s.cost, s.shortfall()
	for _, class := range s.classes {
		if class.slots >= class.count || !class.eligible[node] || !s.inScope[node] {
			continue
		}
		o := offer{node: node}
		for s.shortfall() == shortfall {
			u := s.mostUseful(node, class, c, l)
			if u == nil {
				break
			}
			s.take(u)
			o.units = append(o.units, u)
		}
		o.price = price{s.minus(before), float64(shortfall - s.shortfall())}
		if s.spare(o.units...); o.gain > 0 {
			return o, true
		}
	}
	return offer{}, false
}

// mostUseful returns the unit that brings a node nearest to one more member for its cost, or nil.
func (s *search) mostUseful(node int, class *class, c *cut, l limits) (best *unit) {
	var lowest price
	wanted := int64(s.slots(class, node) + 1)
	for _, u := range c.onNode[node] {
		if u.taken || u.tier > l.tier {
			continue
		}
		var p price
		for q, amount := range class.demand {
			if deficit := wanted*amount - s.free[node][q]; amount > 0 && deficit > 0 {
				p.gain += float64(min(u.takes(node, q), deficit)) / float64(deficit)
			}
		}
		if p.gain == 0 {
			continue
		}
		if p.cost = s.extra(u); (l.breakBudgets || p.cost[violations] == 0) && (best == nil || p.compare(lowest) < 0) {
			best, lowest = u, p
		}
	}
	return best
}

func (u *unit) takes(node, quantity int) (amount int64) {
	for _, p := range u.pods {
		if p.Node == node {
			amount += p.Takes[quantity]
		}
	}
	return amount
}

// spareNeedless spares each taken unit that the model can do without, the dearest first, and returns the others.
func (s *search) spareNeedless(units []*unit) []*unit {
	slices.SortStableFunc(units, cheaper)
	for _, u := range slices.Backward(units) {
		if s.spare(u); s.shortfall() > 0 {
			s.take(u)
		}
	}
	return slices.DeleteFunc(units, func(u *unit) bool { return !u.taken })
}

// offers is a heap with the lowest price on top.
type offers []offer

func (h offers) Len() int      { return len(h) }
func (h offers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h offers) Less(i, j int) bool {
	return cmp.Or(h[i].compare(h[j].price), cmp.Compare(h[i].node, h[j].node)) < 0
}
func (h *offers) Push(x any) { *h = append(*h, x.(offer)) }
func (h *offers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
