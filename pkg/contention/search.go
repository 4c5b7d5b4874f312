package contention

import "slices"

// search chooses the candidates that are to make room. It drafts choices in the
// model (draft.go), and lets the real rules confirm one. If they refuse, it goes
// by those alone (probe.go).
type search struct {
	VictimProblem
	cluster WhatIf
	model
	bill
	// units are the smallest that there can be: a pod, or an inseparable gang.
	units []*unit
	ids   int
}

// maxDrafts is how many drafts are held against the real rules.
const maxDrafts = 3

func newSearch(cluster WhatIf, c VictimProblem, dearer func(a, b *Candidate) int) *search {
	s := &search{VictimProblem: c, cluster: cluster, model: newModel(c.Problem), bill: bill{drawn: map[*Allowance]int{}, breaches: map[*Gang]int{}}}
	tiers, gangTiers := tiers(c.Occupants, dearer), map[*Gang]int{}
	for _, o := range c.Occupants {
		gangTiers[o.Gang] = max(gangTiers[o.Gang], tiers[o])
	}
	for _, o := range c.Occupants {
		u := s.newUnit(toll{})
		u.pods = []*Candidate{o}
		if !o.Leaving {
			u.toll = newToll(o, tiers[o], gangTiers[o.Gang], s.work(o))
		}
		s.units = append(s.units, u)
	}
	s.units = s.join(s.units, func(g *Gang) bool { return g.Inseparable })
	for _, u := range s.units {
		u.alone = s.extra(u.toll)
	}
	return s
}

func (s *search) work(o *Candidate) int64 {
	if o.Started.IsZero() {
		return 0
	}
	return int64((max(s.Now.Sub(o.Started).Seconds(), 0) + 1) * min(s.size(o), 1000) * 1000)
}

// tiers numbers the candidates by how dear they are, from 1. Those that are leaving cost nothing, and get 0.
func tiers(candidates []*Candidate, compare func(a, b *Candidate) int) map[*Candidate]int {
	staying := slices.DeleteFunc(slices.Clone(candidates), func(o *Candidate) bool { return o.Leaving })
	slices.SortFunc(staying, compare)
	tiers, tier := make(map[*Candidate]int, len(staying)), 0
	for i, o := range staying {
		if i == 0 || compare(staying[i-1], o) != 0 {
			tier++
		}
		tiers[o] = tier
	}
	return tiers
}

func (s *search) run() ([]*Candidate, bool) {
	var drafts []draft
	for domain, units := range s.byDomain(s.units) {
		s.scope = domain
		drafts = append(drafts, s.drafts(units)...)
	}
	if len(drafts) == 0 {
		return nil, false
	}
	slices.SortStableFunc(drafts, draft.compare)
	drafts = slices.CompactFunc(drafts, func(a, b draft) bool { return slices.Equal(a.units, b.units) })
	best := drafts[0]
	for _, d := range drafts[:min(len(drafts), maxDrafts)] {
		// What the real rules hold against a draft may be mended for less than a budget or a tier.
		if d.tier != best.tier || d.cost[violations] != best.cost[violations] {
			break
		}
		if _, fits := s.cluster.Without(candidates(d.units)); fits {
			// A gang that spans domains may have made room in another.
			return s.trim(d.units, d.units), true
		}
	}
	return s.probe(best)
}

func (s *search) take(units ...*unit)  { s.move(units, 1) }
func (s *search) spare(units ...*unit) { s.move(units, -1) }

func (s *search) move(units []*unit, sign int) {
	for _, u := range units {
		u.taken = sign > 0
		s.charge(u.toll, sign)
		for _, o := range u.pods {
			s.vacate(o, sign)
		}
	}
}
