package placement

import (
	"maps"
	"slices"
)

// Spread limits how many members of some shapes a domain can have beyond the emptiest domain. It is
// a topology spread constraint or, if Counts is nil, an anti-affinity.
type Spread struct {
	Shapes []int
	// Domains has the domain of each node. It does not limit the members on a node of NoDomain.
	Domains []int
	MaxSkew int
	// Counts has the pods that are in each domain already. If it is nil, the emptiest domain always counts as having none.
	Counts map[int]int
}

// spreadsAllow is a quick bound, for a requirement over all the tasks of a plan.
func (s *search) spreadsAllow(q requirement) (allowed bool) {
	s.greedyPart(func() {
		allowed = !slices.ContainsFunc(s.Spreads, func(spread Spread) bool { return s.mostUnder(spread, q.tasks) < q.need })
	})
	return allowed
}

// mostUnder bounds how many members of some tasks can be placed.
func (s *search) mostUnder(spread Spread, tasks []*task) int {
	limited, others, slots := 0, 0, map[int]int{}
	for _, t := range tasks {
		if !slices.Contains(spread.Shapes, t.Shape) {
			others += t.Count
			continue
		}
		limited += t.Count
		for _, node := range t.nodes {
			slots[spread.Domains[node]] += s.slots(t.Shape, node, s.free)
		}
		s.own += len(t.nodes)
	}
	// least bounds what the emptiest domain can come to have.
	least := 0
	if len(spread.Counts) > 0 {
		least = Unlimited
		for domain, count := range spread.Counts {
			least = min(least, count+slots[domain])
		}
	}
	most := 0
	for domain, n := range slots {
		if domain != NoDomain {
			n = min(n, max(least+spread.MaxSkew-spread.Counts[domain], 0))
		}
		most += n
	}
	return min(most, limited) + others
}

// skewTests has one for each topology spread constraint of a shape. It tells the nodes on which one more member would exceed the skew.
func (s *search) skewTests(shape int) (tests []func(node int) bool) {
	for _, spread := range s.Spreads {
		if len(spread.Counts) == 0 || !slices.Contains(spread.Shapes, shape) {
			continue
		}
		counts := maps.Clone(spread.Counts)
		for _, t := range s.trials {
			if domain := spread.Domains[t.node]; domain != NoDomain && slices.Contains(spread.Shapes, t.task.Shape) {
				counts[domain]++
			}
		}
		limit := slices.Min(slices.Collect(maps.Values(counts))) + spread.MaxSkew
		tests = append(tests, func(node int) bool { return spread.Domains[node] != NoDomain && counts[spread.Domains[node]] >= limit })
	}
	return tests
}
