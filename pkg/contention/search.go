package contention

import (
	"slices"

	"muster.dev/muster/pkg/placement"
)

// search chooses the candidates that are to make room. It finds victim sets in the model
// (victimset.go), also for segments (parts.go), a spread (spread.go) and a tree (narrow.go), and lets the WhatIf confirm one. If none is confirmed, it goes by the WhatIf alone
// (bisect.go).
type search struct {
	VictimProblem
	cluster WhatIf
	model
	totalCost
	// groups are as small as they can be: a pod, or an inseparable gang.
	groups []*victimGroup
	ids    int
}

// maxVictimSets is how many victim sets are checked with the WhatIf.
const maxVictimSets = 3

// trialsOverBudget is how many trials are left for a confirmed set once the budget has run out. The model has spared what it can of such a set.
const trialsOverBudget = 8

func newSearch(cluster WhatIf, p VictimProblem, compare func(a, b *Candidate) int) *search {
	s := &search{VictimProblem: p, cluster: cluster, totalCost: newTotalCost()}
	s.model = newModel(p.Problem, p.Root.AllShapeCounts(), p.Root.Least(), requiredDomains(p.Problem))
	tiers, gangTiers := numberTiers(p.Occupants, compare), map[*Gang]int{}
	for _, c := range p.Occupants {
		gangTiers[c.Gang] = max(gangTiers[c.Gang], tiers[c])
	}
	for _, c := range p.Occupants {
		g := s.newGroup(victimCost{})
		g.pods = []*Candidate{c}
		if !c.Leaving {
			g.victimCost = newVictimCost(c, tiers[c], gangTiers[c.Gang], s.work(c))
		}
		s.groups = append(s.groups, g)
	}
	s.groups = s.join(s.groups, func(g *Gang) bool { return g.Inseparable })
	for _, g := range s.groups {
		g.costAlone = s.addedBy(g.victimCost)
	}
	return s
}

func (s *search) work(c *Candidate) int64 {
	if c.Started.IsZero() {
		return 0
	}
	return int64((max(s.Now.Sub(c.Started).Seconds(), 0) + 1) * min(s.size(c), 1000) * 1000)
}

// numberTiers gives each candidate a tier, which is its place in the order of compare, from 1. Equal
// candidates share a tier. Terminating ones cost nothing, and have tier 0.
func numberTiers(candidates []*Candidate, compare func(a, b *Candidate) int) map[*Candidate]int {
	staying := slices.DeleteFunc(slices.Clone(candidates), func(c *Candidate) bool { return c.Leaving })
	slices.SortFunc(staying, compare)
	tiers, tier := make(map[*Candidate]int, len(staying)), 0
	for i, c := range staying {
		if i == 0 || compare(staying[i-1], c) != 0 {
			tier++
		}
		tiers[c] = tier
	}
	return tiers
}

func (s *search) run() ([]*Candidate, bool) {
	found := s.setsWithin(s.domains, s.Root.AllShapeCounts())
	if len(found) == 0 && len(s.Spreads) > 0 {
		// That is no proof, since victims may be among the pods that a spread counts.
		s.Spreads = nil
		return s.run()
	}
	if len(found) == 0 {
		return nil, false
	}
	best := found[0]
	found = slices.CompactFunc(append(s.narrower(best), found...), func(a, b victimSet) bool { return slices.Equal(a.groups, b.groups) })
	for _, v := range found[:min(len(found), maxVictimSets)] {
		// Rather than break another budget or go to a higher tier, let bisect look for what the best set lacks.
		if v.tier > best.tier || v.cost[violations] > best.cost[violations] {
			break
		}
		if _, fits := s.cluster.Without(podsOf(v.groups)); fits {
			if s.OverBudget != nil && s.OverBudget() {
				s.Trials = min(s.Trials, trialsOverBudget)
			}
			// A victim gang that spans domains may have made room in another, so some groups may not be needed.
			return s.trim(v.groups, v.groups), true
		}
	}
	return s.bisect(best)
}

// setsWithin returns ways to make room for the gang's members of some lots in any one of some domains, the cheapest first.
func (s *search) setsWithin(domains [][]int, lots []*placement.ShapeCount) (found []victimSet) {
	defer func(whole model) { s.model = whole }(s.model)
	need := s.Root.Least() - totalCount(s.Root.AllShapeCounts()) + totalCount(lots)
	// The model can follow only one kind of confined part, so those must be most of the gang.
	if c := s.Root.Confinements(); len(c) > 0 && 2*c[0].Count*c[0].Size >= s.Root.Least() {
		found = s.setsForParts(domains, c[0], nil, anyDomain)
	} else if spread := s.spreadOfAll(lots); spread != nil {
		found = s.setsForSpread(domains, lots, need, spread)
	} else {
		s.model = newModel(s.Problem, lots, need, domains)
		for domain, groups := range s.byDomain(s.groups) {
			s.scope = domain
			found = append(found, s.victimSets(groups)...)
		}
	}
	slices.SortStableFunc(found, victimSet.compare)
	return found
}

func totalCount(lots []*placement.ShapeCount) (members int) {
	for _, lot := range lots {
		members += lot.Count
	}
	return members
}

func (s *search) choose(groups ...*victimGroup) { s.move(groups, 1) }
func (s *search) spare(groups ...*victimGroup)  { s.move(groups, -1) }

func (s *search) move(groups []*victimGroup, sign int) {
	for _, g := range groups {
		g.chosen = sign > 0
		s.charge(g.victimCost, sign)
		for _, c := range g.pods {
			s.release(c, sign)
		}
	}
}
