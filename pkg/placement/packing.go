package placement

import (
	"cmp"
	"slices"
)

// packing is the model in which only quantities count: items go into bins until
// the quotas are met. Every real plan is a packing too, so where there is no
// packing there is no plan.
type packing struct {
	*budget
	// items are in order of size, largest first.
	items  []*item
	bins   []*bin
	quotas []*itemQuota
}

// item is the members of a task.
type item struct {
	task   *task
	demand []int64
	size   float64
	// count is how many members there are, and packed how many are in bins.
	count, packed int
	// supply is how many the open bins could take if there were no other item.
	supply int
	quotas []*itemQuota
	// wanted and weight belong to the heuristics, hash to the exhaustive search.
	wanted int
	weight float64
	hash   uint64
}

// bin is the room of a node.
type bin struct {
	node  int
	free  []int64
	slots []slot
	// usable and seats bound the quantities and the members that the bin can take.
	usable []int64
	seats  int
	quotas []*itemQuota
}

// slot is the place of one item in one bin.
type slot struct {
	*item
	limit, load int
}

// itemQuota is a quota in the model.
type itemQuota struct {
	need int
	// cheapest has the quota's items for each quantity, in order of their demand.
	// It is nil for a quantity of which there is too much to add up.
	cheapest [][]*item
	items    []*item
	packed   int
	// usable and seats are the sums over the open bins that serve the quota.
	usable []int64
	seats  int
}

// newPacking models quotas in some room, less the members that are done with.
func (s *search) newPacking(quotas []quota, r room, done map[*task]int) *packing {
	p := &packing{budget: &s.budget}
	items := map[*task]*item{}
	for _, q := range quotas {
		iq := &itemQuota{need: q.need}
		for _, t := range q.tasks {
			if items[t] == nil {
				shape := &s.Shapes[t.Shape]
				count := min(t.Count, cmp.Or(shape.Most, t.Count)) - done[t]
				items[t] = &item{task: t, demand: shape.Demand, count: count, hash: fingerprint(len(items), 0)}
				p.items = append(p.items, items[t])
			}
			iq.need -= done[t]
			iq.items = append(iq.items, items[t])
			items[t].quotas = append(items[t].quotas, iq)
		}
		p.quotas = append(p.quotas, iq)
	}

	bins := map[int]*bin{}
	for _, it := range p.items {
		for _, node := range it.task.nodes {
			limit := min(s.slots(it.task.Shape, node, r), it.count)
			if limit == 0 {
				continue
			}
			if bins[node] == nil {
				bins[node] = &bin{node: node, free: slices.Clone(r[node])}
				p.bins = append(p.bins, bins[node])
			}
			bins[node].slots = append(bins[node].slots, slot{item: it, limit: limit})
		}
		s.own += setUpSteps * (1 + len(it.task.nodes))
	}
	p.measure()
	return p
}

const (
	// setUpSteps is the cost of modelling one item on one node.
	setUpSteps = 20
	// maxTotal keeps the sums of a quantity within an int64.
	maxTotal = 1 << 62
)

// measure works out the sizes of items and the bounds of bins, and opens all bins.
func (p *packing) measure() {
	if len(p.items) == 0 {
		return
	}
	quantities := len(p.items[0].demand)
	for _, q := range p.quotas {
		q.usable, q.cheapest = make([]int64, quantities), make([][]*item, quantities)
	}
	total := make([]float64, quantities)
	for _, b := range p.bins {
		b.measure()
		b.open(1)
		for d, amount := range b.free {
			total[d] += float64(max(amount, 0))
		}
	}
	for d := range quantities {
		if total[d] >= maxTotal {
			continue
		}
		for _, q := range p.quotas {
			q.cheapest[d] = slices.Clone(q.items)
			slices.SortStableFunc(q.cheapest[d], func(a, b *item) int { return cmp.Compare(a.demand[d], b.demand[d]) })
		}
	}
	// An item is as large as its share of what there is, so scarce quantities weigh most.
	for _, it := range p.items {
		for d, amount := range it.demand {
			it.size += float64(amount) / max(total[d], 1)
		}
	}
	slices.SortStableFunc(p.items, largestFirst)
	for _, b := range p.bins {
		slices.SortStableFunc(b.slots, func(x, y slot) int { return largestFirst(x.item, y.item) })
	}
}

func largestFirst(a, b *item) int { return cmp.Compare(b.size, a.size) }

func (b *bin) measure() {
	b.usable = make([]int64, len(b.free))
	least := slices.Clone(b.slots[0].demand)
	for _, s := range b.slots {
		b.seats += s.limit
		for d, amount := range s.demand {
			b.usable[d] = min(b.usable[d]+amount*int64(s.limit), max(b.free[d], 0))
			least[d] = min(least[d], amount)
		}
		for _, q := range s.quotas {
			if !slices.Contains(b.quotas, q) {
				b.quotas = append(b.quotas, q)
			}
		}
	}
	b.seats = min(b.seats, Times(least, b.free))
}

// open adds an empty bin to the supply, or with a sign of -1 takes it out.
func (b *bin) open(sign int) {
	for _, s := range b.slots {
		s.supply += sign * s.limit
	}
	for _, q := range b.quotas {
		q.seats += sign * b.seats
		take(q.usable, b.usable, -sign)
	}
}

// put adds members to a bin, or with a negative count takes them out.
func (b *bin) put(s *slot, count int) {
	s.load += count
	s.packed += count
	take(b.free, s.demand, count)
	for _, q := range s.quotas {
		q.packed += count
	}
}

// fits returns how many more of an item a bin can take.
func (b *bin) fits(s *slot) int {
	return min(s.limit-s.load, s.count-s.packed, Times(s.demand, b.free))
}

func (p *packing) met() bool {
	return !slices.ContainsFunc(p.quotas, func(q *itemQuota) bool { return q.packed < q.need })
}

// mayBeMet holds what each quota lacks against the open bins: there must be
// seats for that many members, and enough of each quantity for the cheapest.
func (p *packing) mayBeMet() bool {
	for _, q := range p.quotas {
		lacking := q.need - q.packed
		if lacking <= 0 {
			continue
		}
		p.own += 1 + len(q.items)/4
		available := 0
		for _, it := range q.items {
			available += min(it.count-it.packed, it.supply)
		}
		if min(available, q.seats) < lacking {
			return false
		}
		for d, items := range q.cheapest {
			if items == nil {
				continue
			}
			left, wanted := q.usable[d], lacking
			for i := 0; wanted > 0 && left >= 0; i++ {
				n := min(items[i].count-items[i].packed, items[i].supply, wanted)
				left -= int64(n) * items[i].demand[d]
				wanted -= n
			}
			if left < 0 {
				return false
			}
		}
	}
	return true
}

// quick packs without backtracking.
func (p *packing) quick() ([]batch, bool) {
	if !p.mayBeMet() {
		return nil, false
	}
	p.firstFit()
	return p.result()
}

// thorough goes on where quick has failed. A small problem is soon exhausted; a
// large one is better improved bin by bin.
func (p *packing) thorough() ([]batch, bool) {
	p.empty()
	if !p.mayBeMet() {
		return nil, false
	}
	e := newExhaustive(p)
	final := p.allow(100)
	if e.search(p.allow(5)) {
		return p.result()
	}
	p.firstFit()
	if p.improve(p.allow(60)) {
		return p.result()
	}
	p.empty()
	if !e.search(final) {
		p.gaveUp = true
	}
	return p.result()
}

func (p *packing) empty() {
	for _, b := range p.bins {
		for i := range b.slots {
			b.put(&b.slots[i], -b.slots[i].load)
		}
	}
}

// result lists what is in the bins, without the members that no quota needs.
func (p *packing) result() (batches []batch, ok bool) {
	if !p.met() {
		return nil, false
	}
	for _, b := range p.bins {
		for i := range b.slots {
			s := &b.slots[i]
			spare := s.load
			for _, q := range s.quotas {
				spare = min(spare, q.packed-q.need)
			}
			b.put(s, -spare)
			if s.load > 0 {
				batches = append(batches, batch{task: s.task, node: b.node, count: s.load})
			}
		}
	}
	return batches, true
}
