package contention

import (
	"slices"
	"sort"

	"muster.dev/muster/pkg/placement"
)

// Members that spread are parts of one member each, which take their domains in an order that the spread allows.

// spreadOfAll returns a spread that limits all the members of some lots, or nil.
func (s *search) spreadOfAll(lots []*placement.ShapeCount) *placement.Spread {
	for i, spread := range s.Spreads {
		// An anti-affinity allows any number of members on nodes without its label.
		isUnlimited := func(node int) bool { return spread.Counts == nil && spread.Domains[node] == placement.NoDomain }
		escapes := func(lot *placement.ShapeCount) bool {
			return !slices.Contains(spread.Shapes, lot.Shape) || slices.ContainsFunc(s.Shapes[lot.Shape].Nodes, isUnlimited)
		}
		if !slices.ContainsFunc(lots, escapes) {
			return &s.Spreads[i]
		}
	}
	return nil
}

func (s *search) setsForSpread(domains [][]int, lots []*placement.ShapeCount, need int, spread *placement.Spread) []victimSet {
	least := leastByDomain(spread, need)
	parts := placement.Confinement{Required: &placement.Topology{Domains: spread.Domains}, Size: 1, Count: need, Lots: lots}
	return s.setsForParts(domains, parts, least, func(domains []*partDomain) []*partDomain {
		counts, owed := make(map[int]int, len(domains)), len(least)
		for _, d := range domains {
			if counts[d.id] = d.parts; d.least > 0 {
				owed--
			}
		}
		if owed > 0 {
			return nil
		}
		if i := slices.IndexFunc(domains, func(d *partDomain) bool { return d.parts < d.least }); i >= 0 {
			return domains[i : i+1]
		}
		emptiest := emptiestCount(spread, counts)
		return slices.DeleteFunc(slices.Clone(domains), func(d *partDomain) bool { return spread.Counts[d.id]+d.parts-emptiest >= spread.MaxSkew })
	})
}

// emptiestCount returns the pods in the emptiest domain, once each has some more.
func emptiestCount(spread *placement.Spread, more map[int]int) int {
	if len(spread.Counts) == 0 {
		return 0
	}
	emptiest := placement.Unlimited
	for domain, count := range spread.Counts {
		emptiest = min(emptiest, count+more[domain])
	}
	return emptiest
}

// leastByDomain returns the members that a domain must take in any plan for some, if that is more than none.
func leastByDomain(spread *placement.Spread, members int) map[int]int {
	base := emptiestCount(spread, nil)
	// level is the fewest pods in the emptiest domain with which all domains together may take the members.
	level := base + sort.Search(members, func(more int) bool {
		room := 0
		for _, count := range spread.Counts {
			room += max(base+more+spread.MaxSkew-count, 0)
		}
		return room >= members
	})
	least := map[int]int{}
	for domain, count := range spread.Counts {
		if count < level {
			least[domain] = level - count
		}
	}
	return least
}
