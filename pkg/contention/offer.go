package contention

import (
	"cmp"
	"encoding/binary"
	"slices"

	"muster.dev/muster/pkg/placement"
)

// offer is the cheapest way to make room for one more member on a node.
type offer struct {
	node  int
	units []*unit
	price
}

// market makes the offers of a cut.
type market struct {
	*search
	cut *cut
	limits
	// gains holds until a unit is taken. All nodes of a large gang offer the same units.
	gains map[string]int
}

func (m market) offer(node int) (offer, bool) {
	for _, class := range m.classes {
		if class.slots[m.scope] >= class.count || !class.eligible[node] {
			continue
		}
		o, before, free := offer{node: node}, m.cost, slices.Clone(m.free[node])
		wanted := placement.Times(class.demand, free) + 1
		for placement.Times(class.demand, free) < wanted {
			next, ok := m.mostUseful(node, class.demand, wanted, free)
			if !ok {
				break
			}
			next.taken, o.units = true, append(o.units, next.unit)
			m.charge(next.toll, 1)
			add(free, next.takes, 1)
		}
		o.cost = m.minus(before)
		for _, u := range o.units {
			u.taken = false
			m.charge(u.toll, -1)
		}
		if placement.Times(class.demand, free) >= wanted {
			o.gain = float64(m.gain(o.units))
			return o, true
		}
	}
	return offer{}, false
}

// mostUseful returns the share that brings a node nearest to the wanted members for its cost.
func (m market) mostUseful(node int, demand []int64, wanted int, free []int64) (best share, ok bool) {
	var lowest price
	for _, u := range m.cut.onNode[node] {
		if u.taken || u.tier > m.tier {
			continue
		}
		var p price
		for q, amount := range demand {
			if deficit := int64(wanted)*amount - free[q]; amount > 0 && deficit > 0 {
				p.gain += float64(min(u.takes[q], deficit)) / float64(deficit)
			}
		}
		if p.gain == 0 {
			continue
		}
		p.cost = m.extra(u.toll)
		if (m.breakBudgets || p.cost[violations] == 0) && (!ok || p.compare(lowest) < 0) {
			best, lowest, ok = u, p, true
		}
	}
	return best, ok
}

// gain returns how much of the shortfall the units make up, on all their nodes.
func (m market) gain(units []*unit) int {
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(a.id, b.id) })
	var key []byte
	for _, u := range units {
		key = binary.AppendUvarint(key, uint64(u.id))
	}
	gain, known := m.gains[string(key)]
	if !known {
		before := m.shortfall()
		m.take(units...)
		gain = before - m.shortfall()
		m.spare(units...)
		m.gains[string(key)] = gain
	}
	return gain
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
