package contention

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"
)

// ReserveByDeclaredEnds is like ReserveSoonest, for a gang that can start once pods have ended that say when they will.
// It returns false for any other, where other pods are expected to end sooner, and where more than quantities decide which pods are in the way.
//
// As far as that does not delay the gang, it takes room that is in use until the gang can start, rather than room that is
// free now. The latter then stays open to work of any length. fitsOutside plans the gang without some candidates,
// on any nodes but the closed ones. The last plan that it has found is the room.
func ReserveByDeclaredEnds(p VictimProblem, fitsOutside func(closed []int, gone []*Candidate) bool) (f Forecast, awaited []*Candidate, found bool) {
	m := newModel(p.Problem, p.Root.AllShapeCounts(), p.Root.Least(), requiredDomains(p.Problem))
	idle := m.mostFreeFirst()
	gone, until := m.releaseUntilItFits(p)
	mayEndSooner := func(c *Candidate) bool { return !c.Leaving && !c.Lingers && !c.Ends.After(p.Now) }
	if until.IsZero() || !p.Horizon.IsZero() && until.After(p.Horizon) && slices.ContainsFunc(p.Occupants, mayEndSooner) {
		return Forecast{}, nil, false
	}
	awaited = m.needed(gone)
	f = Forecast{Until: until, Awaited: len(awaited)}
	for _, c := range awaited {
		f.Lacking += m.size(c)
	}

	closed := slices.DeleteFunc(idle, func(node int) bool {
		if m.count(node, -1); m.mayFit() {
			return false
		}
		m.count(node, 1)
		return true
	})
	if fitsOutside(closed, gone) {
		return f, awaited, true
	}
	// The model is optimistic. Each plan that is found here closes more nodes than the one before.
	return f, awaited, sort.Search(len(closed), func(count int) bool { return !fitsOutside(closed[:count], gone) }) > 0
}

// releaseUntilItFits frees the room of the pods that are leaving, and of others in the order of their ends. It
// returns them and the last of those ends, which is zero if none was needed or all were not enough.
func (m *model) releaseUntilItFits(p VictimProblem) (gone []*Candidate, until time.Time) {
	ends := func(c *Candidate) time.Time {
		if c.Leaving {
			return time.Time{}
		}
		return c.Ends
	}
	gone = slices.DeleteFunc(slices.Clone(p.Occupants), func(c *Candidate) bool { return !c.Leaving && !c.Ends.After(p.Now) })
	slices.SortStableFunc(gone, func(a, b *Candidate) int { return ends(a).Compare(ends(b)) })
	for i, c := range gone {
		m.release(c, 1)
		if (i+1 == len(gone) || ends(gone[i+1]).After(ends(c))) && m.mayFit() {
			return gone[:i+1], ends(c)
		}
	}
	return nil, time.Time{}
}

// needed returns those of the released candidates that the gang cannot do without.
func (m *model) needed(released []*Candidate) (needed []*Candidate) {
	var spared []*Candidate
	for _, c := range slices.Backward(released) {
		if m.release(c, -1); m.mayFit() {
			spared = append(spared, c)
			continue
		}
		m.release(c, 1)
		needed = append(needed, c)
	}
	for _, c := range spared {
		m.release(c, 1)
	}
	return needed
}

// mostFreeFirst returns the nodes that have any of the room that the largest members need.
func (m *model) mostFreeFirst() (nodes []int) {
	if len(m.classes) == 0 {
		return nil
	}
	largest, members := m.classes[0], make([]float64, len(m.free))
	for node, free := range m.free {
		members[node] = math.Inf(1)
		for q, amount := range largest.demand {
			if amount > 0 {
				members[node] = min(members[node], float64(free[q])/float64(amount))
			}
		}
		if largest.eligible[node] && members[node] > 0 {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(members[b], members[a]) })
	return nodes
}
