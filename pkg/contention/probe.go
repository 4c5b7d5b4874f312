package contention

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// probe asks the real rules who is in the way, for when that is a matter of ports,
// affinity or packing. It looks for the shortest run of the cheapest units that
// will do, and then spares what it can of those.
func (s *search) probe(c *cut, hint draft) ([]*Occupant, bool) {
	order := s.byPreference(c, hint)
	nodes, fits := s.cluster.Without(occupants(order))
	if !fits {
		return nil, false
	}
	for low, high := 0, len(order); low < high; {
		middle := (low + high) / 2
		if planned, fits := s.cluster.Without(occupants(order[:middle])); fits {
			high, order, nodes = middle, order[:middle], planned
		} else {
			low = middle + 1
		}
	}

	leave := s.enter(slices.Concat(domains(s.Problem)...))
	defer leave()
	s.take(order...)
	chosen := func() []*unit {
		return slices.DeleteFunc(slices.Clone(order), func(u *unit) bool { return !u.taken })
	}
	// spareSome halves the units until they can be spared together, the dearer half first.
	var spareSome func(units []*unit)
	spareSome = func(units []*unit) {
		if len(units) == 0 {
			return
		}
		if s.spare(units...); s.shortfall() == 0 && s.Trials > 0 {
			s.Trials--
			if _, fits := s.cluster.Without(occupants(chosen())); fits {
				return
			}
		}
		if s.take(units...); len(units) > 1 {
			spareSome(units[len(units)/2:])
			spareSome(units[:len(units)/2])
		}
	}
	// Units away from the plan's nodes are most likely needless, so one trial often spares them all.
	planned := sets.New(nodes...)
	near := func(u *unit) bool {
		return slices.ContainsFunc(u.pods, func(p *pod) bool { return planned.Has(p.Node) })
	}
	spareSome(slices.DeleteFunc(slices.Clone(order), near))
	spareSome(slices.DeleteFunc(slices.Clone(order), func(u *unit) bool { return !near(u) }))
	return occupants(chosen()), true
}

// byPreference orders all units. Those of the hint lead their tier, the members
// of a gang are side by side, and what would then break a budget comes last.
func (s *search) byPreference(c *cut, hint draft) []*unit {
	hinted, position := sets.New(hint.units...), map[*unit]int{}
	for i, u := range c.units {
		if position[u] = i; u.pods[0].Gang != nil {
			position[u] = position[c.byGang[u.pods[0].Gang][0]]
		}
	}
	bulk := func(u *unit) int64 {
		if hinted.Has(u) {
			return -1
		}
		return u.alone[lost]
	}
	var within, beyond []*unit
	for _, u := range slices.SortedStableFunc(slices.Values(c.units), func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(bulk(a), bulk(b)), cmp.Compare(position[a], position[b]))
	}) {
		if s.extra(u)[violations] > 0 {
			beyond = append(beyond, u)
			continue
		}
		s.take(u)
		within = append(within, u)
	}
	s.spare(within...)
	return append(within, beyond...)
}
