package contention

import "cmp"

// Preempt returns the cheapest candidates that it can find without which the gang
// fits, and none that the gang can do without. The last plan that the WhatIf has
// found is the one for them. The caller passes only those that may be evicted.
//
// Cheapest means, in this order: the fewest broken disruption budgets, the lowest
// priority, the fewest pods in gangs that lose their minimum, the fewest pods,
// the narrowest span in the network, and the least work lost.
func Preempt(cluster WhatIf, p VictimProblem) (victims []*Candidate, found bool) {
	return newSearch(cluster, p, func(a, b *Candidate) int { return cmp.Compare(a.Priority, b.Priority) }).run()
}
