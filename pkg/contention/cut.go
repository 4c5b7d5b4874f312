package contention

import (
	"cmp"
	"slices"
)

// unit is pods that are chosen and spared together.
type unit struct {
	// id is unique in a search.
	id   int
	pods []*Candidate
	toll
	// alone is its cost when nothing else is chosen.
	alone cost
	taken bool
	// whole is set for a unit of one domain. It has the units of the cluster that it stands for.
	whole []*unit
}

func cheaper(a, b *unit) int {
	return cmp.Or(cmp.Compare(a.alone[violations], b.alone[violations]), cmp.Compare(a.tier, b.tier), a.alone.compare(b.alone))
}

func candidates(units []*unit) (all []*Candidate) {
	for _, u := range units {
		all = append(all, u.pods...)
	}
	return all
}

// cut is one way to divide pods into units.
type cut struct {
	units  []*unit
	byGang map[*Gang][]*unit
	onNode map[int][]share
}

// share is the room that a unit has on one node.
type share struct {
	*unit
	takes []int64
}

// join makes one unit of those that are of the same gang, where the gang is to go whole.
func (s *search) join(pieces []*unit, whole func(*Gang) bool) (units []*unit) {
	joined := map[*Gang]*unit{}
	for _, piece := range pieces {
		if piece.gang == nil || !whole(piece.gang) {
			units = append(units, piece)
			continue
		}
		u := joined[piece.gang]
		if u == nil {
			u = s.newUnit(toll{})
			joined[piece.gang], units = u, append(units, u)
		}
		u.pods, u.whole = append(u.pods, piece.pods...), append(u.whole, piece.whole...)
		u.add(piece.toll)
	}
	return units
}

// byDomain gives each domain the units that have pods in it. They free only that room, and cost as much as ever.
func (s *search) byDomain(units []*unit) [][]*unit {
	parts := make([][]*unit, len(s.domains))
	for _, u := range units {
		for _, o := range u.pods {
			d := s.domainOf[o.Node]
			if d == nowhere {
				continue
			}
			if len(parts[d]) == 0 || parts[d][len(parts[d])-1].whole[0] != u {
				part := s.newUnit(u.toll)
				part.whole, parts[d] = []*unit{u}, append(parts[d], part)
			}
			part := parts[d][len(parts[d])-1]
			part.pods = append(part.pods, o)
		}
	}
	return parts
}

func (s *search) newUnit(t toll) *unit {
	s.ids++
	return &unit{id: s.ids, toll: t}
}

func (s *search) cut(units []*unit) *cut {
	c := &cut{units: units, byGang: map[*Gang][]*unit{}, onNode: map[int][]share{}}
	for _, u := range units {
		u.alone, c.byGang[u.gang] = s.extra(u.toll), append(c.byGang[u.gang], u)
		for _, o := range u.pods {
			shares := c.onNode[o.Node]
			if len(shares) == 0 || shares[len(shares)-1].unit != u {
				shares = append(shares, share{u, make([]int64, len(o.Takes))})
			}
			add(shares[len(shares)-1].takes, o.Takes, 1)
			c.onNode[o.Node] = shares
		}
	}
	return c
}

// chosen returns those of the units that are taken.
func chosen(units []*unit) []*unit {
	return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return !u.taken })
}
