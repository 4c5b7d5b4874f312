package placement

import (
	"cmp"
	"slices"
)

// exhaustive tries every way to fill one bin after another. Equal members are
// only counted, never told apart. Orders of equal bins lead to the same
// remainder, which is searched once.
type exhaustive struct {
	*binPacking
	order []*bin
	limit stepLimit
	// stopped is set when the step limit has run out.
	stopped bool
	// hash identifies what is packed so far. deadEnds has, by hash, the first bin from which the search is
	// known to fail.
	hash     uint64
	deadEnds map[uint64]int
}

func newExhaustive(p *binPacking) *exhaustive {
	// Small bins have few fillings, so they make the narrowest top for the tree.
	order := slices.Clone(p.bins)
	slices.SortStableFunc(order, func(a, b *bin) int {
		return cmp.Or(cmp.Compare(a.maxMembers, b.maxMembers), slices.Compare(a.usable, b.usable))
	})
	return &exhaustive{binPacking: p, order: order, deadEnds: map[uint64]int{}}
}

// search reports whether it came to an end. If there is a packing, it is then in the bins.
func (e *exhaustive) search(limit stepLimit) (finished bool) {
	e.limit, e.stopped = limit, false
	return e.from(0) || !e.stopped
}

// from fills the bins from index i on.
func (e *exhaustive) from(i int) bool {
	if e.met() {
		return true
	}
	if i == len(e.order) || !e.mayBeMet() {
		return false
	}
	if first, known := e.deadEnds[e.hash]; known && first <= i {
		return false
	}
	b := e.order[i]
	e.own += 2 + len(b.slots)/4
	b.open(-1)
	found := e.fill(i, 0)
	b.open(1)
	if !found && !e.stopped {
		e.deadEnds[e.hash] = i
	}
	return found
}

// fill decides the slots of bin i from index j on.
func (e *exhaustive) fill(i, j int) bool {
	b := e.order[i]
	for j < len(b.slots) && b.fits(&b.slots[j]) == 0 {
		j++
	}
	if j == len(b.slots) {
		// To leave out a member that would fit never helps the other bins.
		e.own += len(b.slots) / 8
		return !slices.ContainsFunc(b.slots, func(s slot) bool { return b.fits(&s) > 0 }) && e.from(i+1)
	}
	s := &b.slots[j]
	for n := b.fits(s); n >= 0; n-- {
		e.own++
		if !e.within(e.limit) {
			e.stopped = true
			return false
		}
		b.put(s, n)
		e.hash += s.hash * uint64(n)
		found := e.fill(i, j+1)
		e.hash -= s.hash * uint64(n)
		if found {
			return true
		}
		b.put(s, -n)
		if j == len(b.slots)-1 {
			break // Fewer of the last item would leave out a member that fits.
		}
	}
	return false
}
