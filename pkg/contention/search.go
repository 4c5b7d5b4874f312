package contention

import (
	"cmp"
	"slices"
)

// search chooses the occupants that are to make room. It drafts choices in the
// model (draft.go), and lets the real rules confirm one. If they refuse, it goes
// by those alone (probe.go).
type search struct {
	Contest
	cluster WhatIf
	model
	bill
	pods []*pod
}

type pod struct {
	*Occupant
	tier int
	work int64
}

// unit is pods that are chosen and spared together.
type unit struct {
	pods []*pod
	tier int
	// alone is its cost when nothing else is chosen.
	alone cost
	taken bool
}

// maxDrafts is how many drafts are held against the real rules.
const maxDrafts = 3

func newSearch(cluster WhatIf, c Contest, dearer func(a, b *Occupant) int) *search {
	s := &search{Contest: c, cluster: cluster, model: newModel(c.Problem), bill: bill{drawn: map[*Allowance]int{}, breaches: map[*Gang]int{}}}
	tiers := tiers(c.Occupants, dearer)
	for _, o := range c.Occupants {
		p := &pod{Occupant: o, tier: tiers[o]}
		if !o.Started.IsZero() {
			p.work = int64((max(c.Now.Sub(o.Started).Seconds(), 0) + 1) * min(s.size(o), 1000) * 1000)
		}
		s.pods = append(s.pods, p)
	}
	return s
}

func (s *search) run() ([]*Occupant, bool) {
	// Members of a gang are cheap one by one while it has some to spare, and cheap in bulk once it is lost.
	fine := s.cut(func(g *Gang) bool { return g.Inseparable })
	cuts := []*cut{fine}
	if slices.ContainsFunc(s.pods, func(p *pod) bool { return p.Gang != nil && !p.Gang.Inseparable }) {
		cuts = append(cuts, s.cut(func(*Gang) bool { return true }))
	}

	var drafts []draft
	for _, scope := range domains(s.Problem) {
		leave := s.enter(scope)
		for _, c := range cuts {
			if d, ok := s.draft(scope, c, fine); ok {
				drafts = append(drafts, d)
			}
		}
		leave()
	}
	if len(drafts) == 0 {
		return nil, false
	}
	slices.SortStableFunc(drafts, draft.compare)
	drafts = slices.CompactFunc(drafts, func(a, b draft) bool { return slices.Equal(a.units, b.units) })
	for _, d := range drafts[:min(len(drafts), maxDrafts)] {
		if _, fits := s.cluster.Without(occupants(d.units)); fits {
			return occupants(d.units), true
		}
	}
	return s.probe(fine, drafts[0])
}

// cut is one way to divide the pods into units.
type cut struct {
	units  []*unit
	of     map[*pod]*unit
	onNode map[int][]*unit
	byGang map[*Gang][]*unit
}

func (s *search) cut(whole func(*Gang) bool) *cut {
	c := &cut{of: map[*pod]*unit{}, onNode: map[int][]*unit{}, byGang: map[*Gang][]*unit{}}
	for _, p := range s.pods {
		u := &unit{}
		switch g := p.Gang; {
		case g == nil:
		case whole(g) && len(c.byGang[g]) > 0:
			u = c.byGang[g][0]
		default:
			c.byGang[g] = append(c.byGang[g], u)
		}
		if len(u.pods) == 0 {
			c.units = append(c.units, u)
		}
		u.pods, u.tier, c.of[p] = append(u.pods, p), max(u.tier, p.tier), u
		if !slices.Contains(c.onNode[p.Node], u) {
			c.onNode[p.Node] = append(c.onNode[p.Node], u)
		}
	}
	for _, u := range c.units {
		u.alone = s.extra(u)
	}
	return c
}

func (s *search) take(units ...*unit)  { s.move(units, 1) }
func (s *search) spare(units ...*unit) { s.move(units, -1) }

func (s *search) move(units []*unit, sign int) {
	for _, u := range units {
		u.taken = sign > 0
		for _, p := range u.pods {
			s.charge(p, sign)
			s.vacate(p.Occupant, sign)
		}
	}
}

// extra returns what a unit would add to the bill.
func (s *search) extra(u *unit) cost {
	before := s.cost
	for _, p := range u.pods {
		s.charge(p, 1)
	}
	extra := s.minus(before)
	for _, p := range u.pods {
		s.charge(p, -1)
	}
	return extra
}

func cheaper(a, b *unit) int {
	return cmp.Or(cmp.Compare(a.alone[violations], b.alone[violations]), cmp.Compare(a.tier, b.tier), a.alone.compare(b.alone))
}

func occupants(units []*unit) (all []*Occupant) {
	for _, u := range units {
		for _, p := range u.pods {
			all = append(all, p.Occupant)
		}
	}
	return all
}
