package contention

import (
	"cmp"
	"slices"
)

// Preempt returns the cheapest occupants that it can find without which the gang
// fits, and none that the gang can do without. The last plan that the WhatIf has
// found is the one for them. The caller offers only those that may be evicted.
//
// Cheapest means, in this order: the fewest broken disruption budgets, the lowest
// priority, the fewest pods in gangs that lose their minimum, the fewest pods,
// and the least work lost.
func Preempt(cluster WhatIf, c Contest) (victims []*Occupant, found bool) {
	return newSearch(cluster, c, func(a, b *Occupant) int { return cmp.Compare(a.Priority, b.Priority) }).run()
}

// tiers numbers the occupants by how dear they are, from 1. Those that are leaving cost nothing, and get 0.
func tiers(occupants []*Occupant, compare func(a, b *Occupant) int) map[*Occupant]int {
	staying := slices.DeleteFunc(slices.Clone(occupants), func(o *Occupant) bool { return o.Leaving })
	slices.SortFunc(staying, compare)
	tiers, tier := make(map[*Occupant]int, len(staying)), 0
	for i, o := range staying {
		if i == 0 || compare(staying[i-1], o) != 0 {
			tier++
		}
		tiers[o] = tier
	}
	return tiers
}
