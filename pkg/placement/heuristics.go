package placement

import (
	"cmp"
	"slices"
)

// firstFit picks the smallest members that meet the requirements, and puts them into
// the first bins that take them, the most constrained first.
func (p *binPacking) firstFit() {
	for _, it := range p.items {
		it.wanted = 0
	}
	for _, q := range p.requirements {
		lacking := q.need
		for _, it := range q.items {
			lacking -= it.wanted
		}
		for _, it := range slices.Backward(slices.SortedStableFunc(slices.Values(q.items), largestFirst)) {
			more := max(min(lacking, min(it.count, it.supply)-it.wanted), 0)
			it.wanted += more
			lacking -= more
		}
	}

	type place struct {
		*bin
		*slot
	}
	places := map[*item][]place{}
	for _, b := range p.bins {
		for i := range b.slots {
			places[b.slots[i].item] = append(places[b.slots[i].item], place{b, &b.slots[i]})
		}
	}
	fewestPlacesFirst := func(a, b *item) int { return cmp.Compare(len(places[a]), len(places[b])) }
	for _, it := range slices.SortedStableFunc(slices.Values(p.items), fewestPlacesFirst) {
		for _, at := range places[it] {
			at.put(at.slot, min(at.fits(at.slot), it.wanted-it.packed))
		}
		p.own += len(places[it])
	}
}

const (
	// refillSteps bounds the search for the best content of one bin.
	refillSteps = 1000
	// maxRaise is the most by which a round raises the weight of an item that is left over.
	maxRaise = 0.5
	// excessWeight is the share of its weight that a member beyond the wanted ones has.
	excessWeight = 0.8
)

// improve is a local search: it refills one bin after another with the heaviest content that it can
// take. Items that are left over gain weight with each round, until they push out others. A bin may
// also take more of an item than is wanted, at a lower weight, so that other bins can then drop
// theirs.
func (p *binPacking) improve(limit stepLimit) bool {
	for _, it := range p.items {
		it.weight = it.size + 1e-9
	}
	leftOver := func(it *item) bool { return it.packed < it.wanted }
	var r refill
	for round := 0; p.within(limit); round++ {
		for i := 0; i < len(p.bins) && p.within(limit); i++ {
			// Starting each round elsewhere, and uneven raises, break cycles.
			r.run(p.bins[(i+round*7)%len(p.bins)], fingerprint(round, i))
			p.own += r.steps
			if !slices.ContainsFunc(p.items, leftOver) {
				p.dropExcess()
				return p.met()
			}
		}
		heaviest := 0.0
		for i, it := range p.items {
			if leftOver(it) {
				it.weight *= 1 + maxRaise*float64(fingerprint(round, i)%1024)/1024
			}
			heaviest = max(heaviest, it.weight)
		}
		for _, it := range p.items {
			it.weight /= heaviest
		}
		p.own += len(p.items)
	}
	return false
}

func (p *binPacking) dropExcess() {
	for _, b := range p.bins {
		for i := range b.slots {
			s := &b.slots[i]
			b.put(s, -min(s.load, s.packed-s.wanted))
		}
	}
}

// refill is a knapsack search for one bin.
type refill struct {
	*bin
	// pool has the slots that are tried, and atMost bounds the weight that those from each index on can add.
	pool       []*slot
	atMost     []float64
	best       []int
	bestWeight float64
	steps      int
}

// extraSlots is how many items that are neither in a bin nor left over join its pool.
const extraSlots = 4

// run gives a bin the heaviest content that it finds. The random number picks the extra slots.
func (r *refill) run(b *bin, random uint64) {
	*r = refill{bin: b, pool: r.pool[:0], atMost: r.atMost[:0], best: r.best[:0], steps: 1 + len(b.slots)/4}
	for i := range b.slots {
		s := &b.slots[i]
		extra := s.wanted > 0 && (i+int(random>>33))%len(b.slots) < extraSlots
		if s.load > 0 || s.packed < s.wanted || extra {
			load := s.load
			b.put(s, -load)
			r.pool, r.best = append(r.pool, s), append(r.best, load)
			r.bestWeight += s.worth(load, s.wanted-s.packed)
		}
	}
	r.atMost = append(r.atMost, make([]float64, len(r.pool)+1)...)
	for i, s := range slices.Backward(r.pool) {
		r.atMost[i] = r.atMost[i+1] + s.worth(s.limit, s.wanted-s.packed)
	}
	r.fill(0, 0)
	for i, s := range r.pool {
		b.put(s, r.best[i])
	}
}

// worth is the weight of n members in a bin. Those beyond the number that is lacking weigh less.
func (it *item) worth(n, lacking int) float64 {
	useful := max(min(n, lacking), 0)
	return it.weight * (float64(useful) + excessWeight*float64(n-useful))
}

// fill decides the pool from index i on.
func (r *refill) fill(i int, weight float64) {
	if weight+r.atMost[i] <= r.bestWeight*(1+1e-9) || r.steps > refillSteps {
		return
	}
	if i == len(r.pool) {
		r.bestWeight = weight
		for j, s := range r.pool {
			r.best[j] = s.load
		}
		return
	}
	s := r.pool[i]
	lacking := s.wanted - s.packed
	for n := min(s.limit, Times(s.demand, r.free)); n >= 0; n-- {
		r.steps++
		r.put(s, n)
		r.fill(i+1, weight+s.worth(n, lacking))
		r.put(s, -n)
		if i == len(r.pool)-1 {
			break // Fewer of the last item cannot weigh more.
		}
	}
}
