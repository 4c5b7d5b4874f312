package contention

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// probe asks the real rules who is in the way, for when that is a matter of ports,
// affinity or packing. It looks for the shortest run of the cheapest units that
// will do, and then spares what it can of those.
func (s *search) probe(hint draft) ([]*Candidate, bool) {
	order := s.byPreference(hint)
	nodes, fits := s.cluster.Without(candidates(order))
	if !fits {
		return nil, false
	}
	for low, high := 0, len(order); low < high; {
		middle := (low + high) / 2
		if planned, fits := s.cluster.Without(candidates(order[:middle])); fits {
			high, order, nodes = middle, order[:middle], planned
		} else {
			low = middle + 1
		}
	}

	// Units away from the plan's nodes are most likely needless, so one trial often spares them all.
	planned := sets.New(nodes...)
	var near, far []*unit
	for _, u := range order {
		if slices.ContainsFunc(u.pods, func(o *Candidate) bool { return planned.Has(o.Node) }) {
			near = append(near, u)
		} else {
			far = append(far, u)
		}
	}
	return s.trim(order, far, near), true
}

// trim takes units that are known to be enough, and spares, batch by batch, those that the real rules can do without.
func (s *search) trim(enough []*unit, batches ...[]*unit) []*Candidate {
	s.take(enough...)
	// spareSome halves the units until they can be spared together, the dearer half first.
	var spareSome func(units []*unit)
	spareSome = func(units []*unit) {
		if len(units) == 0 {
			return
		}
		s.spare(units...)
		if s.Trials > 0 && s.mayFit() {
			s.Trials--
			if _, fits := s.cluster.Without(candidates(chosen(enough))); fits {
				return
			}
		}
		s.take(units...)
		if len(units) > 1 {
			spareSome(units[len(units)/2:])
			spareSome(units[:len(units)/2])
		}
	}
	for _, batch := range batches {
		spareSome(batch)
	}
	return candidates(chosen(enough))
}

// byPreference orders all units. Those of the hint lead their tier, the members
// of a gang are side by side, and what would then break a budget comes last.
func (s *search) byPreference(hint draft) []*unit {
	hinted, first := sets.New(hint.units...), map[*Gang]int{}
	for _, u := range slices.Backward(s.units) {
		first[u.gang] = u.id
	}
	bulk := func(u *unit) int64 {
		if hinted.Has(u) {
			return -1
		}
		return u.alone[lost]
	}
	var within, beyond []*unit
	for _, u := range slices.SortedStableFunc(slices.Values(s.units), func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(bulk(a), bulk(b)), cmp.Compare(first[a.gang], first[b.gang]))
	}) {
		if s.extra(u.toll)[violations] > 0 {
			beyond = append(beyond, u)
			continue
		}
		s.take(u)
		within = append(within, u)
	}
	s.spare(within...)
	return append(within, beyond...)
}
