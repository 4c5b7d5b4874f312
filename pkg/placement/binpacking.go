package placement

import (
	"cmp"
	"slices"
)

// binPacking is the model in which only quantities count: items go into bins until the requirements
// are met. Every real plan is a packing too, so where there is no packing there is no plan.
type binPacking struct {
	*stepBudget
	// items are in order of size, largest first.
	items        []*item
	bins         []*bin
	requirements []*itemRequirement
}

// item is the members of a task.
type item struct {
	task   *task
	demand []int64
	size   float64
	// count is how many members there are, and packed how many are in bins.
	count, packed int
	// supply is how many the open bins could take if there were no other item. A bin is open until the
	// exhaustive search comes to it.
	supply       int
	requirements []*itemRequirement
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
	// usable and maxMembers bound the quantities and the members that the bin can take.
	usable       []int64
	maxMembers   int
	requirements []*itemRequirement
}

// slot is the place of one item in one bin: limit members fit, and load are there.
type slot struct {
	*item
	limit, load int
}

// itemRequirement is a requirement in the model.
type itemRequirement struct {
	need int
	// cheapest has the items for each quantity, in order of their demand. It is nil for a quantity whose
	// sum could overflow.
	cheapest [][]*item
	items    []*item
	packed   int
	// usable and maxMembers are the sums over the open bins that can take one of the items.
	usable     []int64
	maxMembers int
}

// newBinPacking models requirements in some room, less the members that are placed already.
func (s *search) newBinPacking(requirements []requirement, r room, done map[*task]int) *binPacking {
	p := &binPacking{stepBudget: &s.stepBudget}
	items := map[*task]*item{}
	for _, q := range requirements {
		ir := &itemRequirement{need: q.need}
		for _, t := range q.tasks {
			if items[t] == nil {
				shape := &s.Shapes[t.Shape]
				count := min(t.Count, cmp.Or(shape.Most, t.Count)) - done[t]
				items[t] = &item{task: t, demand: shape.Demand, count: count, hash: fingerprint(len(items), 0)}
				p.items = append(p.items, items[t])
			}
			ir.need -= done[t]
			ir.items = append(ir.items, items[t])
			items[t].requirements = append(items[t].requirements, ir)
		}
		p.requirements = append(p.requirements, ir)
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
func (p *binPacking) measure() {
	if len(p.items) == 0 {
		return
	}
	quantities := len(p.items[0].demand)
	for _, q := range p.requirements {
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
		for _, q := range p.requirements {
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
		b.maxMembers += s.limit
		for d, amount := range s.demand {
			b.usable[d] = min(b.usable[d]+amount*int64(s.limit), max(b.free[d], 0))
			least[d] = min(least[d], amount)
		}
		for _, q := range s.requirements {
			if !slices.Contains(b.requirements, q) {
				b.requirements = append(b.requirements, q)
			}
		}
	}
	b.maxMembers = min(b.maxMembers, Times(least, b.free))
}

// open adds an empty bin to the supply, or with a sign of -1 takes it out.
func (b *bin) open(sign int) {
	for _, s := range b.slots {
		s.supply += sign * s.limit
	}
	for _, q := range b.requirements {
		q.maxMembers += sign * b.maxMembers
		take(q.usable, b.usable, -sign)
	}
}

// put adds members to a bin, or with a negative count takes them out.
func (b *bin) put(s *slot, count int) {
	s.load += count
	s.packed += count
	take(b.free, s.demand, count)
	for _, q := range s.requirements {
		q.packed += count
	}
}

// fits returns how many more of an item a bin can take.
func (b *bin) fits(s *slot) int {
	return min(s.limit-s.load, s.count-s.packed, Times(s.demand, b.free))
}

func (p *binPacking) met() bool {
	return !slices.ContainsFunc(p.requirements, func(q *itemRequirement) bool { return q.packed < q.need })
}

// mayBeMet compares what each requirement lacks with the open bins: they must be able to take that
// many members, and have enough of each quantity for the smallest ones.
func (p *binPacking) mayBeMet() bool {
	for _, q := range p.requirements {
		lacking := q.need - q.packed
		if lacking <= 0 {
			continue
		}
		p.own += 1 + len(q.items)/4
		available := 0
		for _, it := range q.items {
			available += min(it.count-it.packed, it.supply)
		}
		if min(available, q.maxMembers) < lacking {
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
func (p *binPacking) quick() ([]batch, bool) {
	if !p.mayBeMet() {
		return nil, false
	}
	p.firstFit()
	return p.result()
}

// thorough goes on where quick has failed. It tries the exhaustive search briefly, which settles a
// small problem; then the local search, which suits a large one; then the exhaustive one with all that
// is left.
func (p *binPacking) thorough() ([]batch, bool) {
	p.empty()
	if !p.mayBeMet() {
		return nil, false
	}
	e := newExhaustive(p)
	final := p.limitTo(100)
	if e.search(p.limitTo(5)) {
		return p.result()
	}
	p.firstFit()
	if p.improve(p.limitTo(60)) {
		return p.result()
	}
	p.empty()
	if !e.search(final) {
		p.gaveUp = true
	}
	return p.result()
}

func (p *binPacking) empty() {
	for _, b := range p.bins {
		for i := range b.slots {
			b.put(&b.slots[i], -b.slots[i].load)
		}
	}
}

// result lists what is in the bins, without the members that no requirement needs.
func (p *binPacking) result() (batches []batch, ok bool) {
	if !p.met() {
		return nil, false
	}
	for _, b := range p.bins {
		for i := range b.slots {
			s := &b.slots[i]
			spare := s.load
			for _, q := range s.requirements {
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
