package contention

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/placement"
)

// partDomain is a domain that can take some of a gang's confined parts, such as its segments.
type partDomain struct {
	// index is its place in the model, and id its number in the topology.
	index, id int
	groups    []*victimGroup
	// parts is how many have their room in it, and least how many must. next, unless nil, makes room for wanted.
	parts, least int
	next         *victimSet
}

func (d *partDomain) wanted() int { return max(d.parts+1, d.least) }

// partRule limits the domains in which the next part may have its room. It returns nil if the parts cannot go on.
type partRule func(domains []*partDomain) []*partDomain

func anyDomain(domains []*partDomain) []*partDomain { return domains }

// setsForParts returns a victim set for each of some wider domains in which all the parts can have their room.
// least has, by id, how many parts a domain must have.
func (s *search) setsForParts(wider [][]int, c placement.Confinement, least map[int]int, rule partRule) (found []victimSet) {
	var domains [][]int
	within := make([][]*partDomain, len(wider))
	for i, nodes := range wider {
		for _, domain := range divide(nodes, c.Required) {
			id := c.Required.Domains[domain[0]]
			within[i], domains = append(within[i], &partDomain{index: len(domains), id: id, least: least[id]}), append(domains, domain)
		}
	}
	s.model = newModel(s.Problem, c.Lots, c.Count*c.Size, domains)
	groups := s.byDomain(s.groups)
	for i, nodes := range wider {
		if rule(within[i]) == nil {
			continue
		}
		for _, d := range within[i] {
			d.groups = groups[d.index]
		}
		if v, enough := s.partByPart(within[i], c, rule); enough {
			v.nodes, found = nodes, append(found, v)
		}
	}
	return found
}

// partByPart gives each part the domain in which it adds the least to the cost.
func (s *search) partByPart(domains []*partDomain, c placement.Confinement, rule partRule) (v victimSet, enough bool) {
	for _, d := range domains {
		s.findNext(d, c)
	}
	total, chosen := newTotalCost(), sets.New[*victimGroup]()
	charge := func(groups []*victimGroup, sign int) {
		for _, g := range groups {
			if !chosen.Has(g) {
				total.charge(g.victimCost, sign)
			}
		}
	}
	for parts := 0; parts < c.Count; {
		var best *partDomain
		var cheapest victimSet
		for _, d := range rule(domains) {
			if d.next == nil {
				continue
			}
			charge(d.next.groups, 1)
			with := victimSet{cost: total.cost, tier: max(v.tier, d.next.tier)}
			charge(d.next.groups, -1)
			if best == nil || with.compare(cheapest) < 0 {
				best, cheapest = d, with
			}
		}
		if best == nil {
			return victimSet{}, false
		}
		charge(best.next.groups, 1)
		chosen.Insert(best.next.groups...)
		parts += best.wanted() - best.parts
		v, best.parts = cheapest, best.wanted()
		s.findNext(best, c)
	}
	v.groups = slices.SortedFunc(slices.Values(chosen.UnsortedList()), func(a, b *victimGroup) int { return cmp.Or(cheaper(a, b), cmp.Compare(a.id, b.id)) })
	return v, true
}

func (s *search) findNext(d *partDomain, c placement.Confinement) {
	d.next, s.scope, s.elsewhere = nil, d.index, (c.Count-d.wanted())*c.Size
	if s.shortfall() == 0 {
		d.next = &victimSet{}
	} else if found := s.victimSets(d.groups); len(found) > 0 {
		d.next = new(slices.MinFunc(found, victimSet.compare))
	}
}
