package contention

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// bisect finds victims by asking the WhatIf alone. It is for pods that are in the way by ports,
// affinity or fragmentation, which the model does not see. It orders the groups by preference, finds
// the shortest prefix that makes room, and then spares what it can of that.
func (s *search) bisect(hint victimSet) ([]*Candidate, bool) {
	order := s.byPreference(hint)
	nodes, fits := s.cluster.Without(podsOf(order))
	if !fits {
		return nil, false
	}
	for low, high := 0, len(order); low < high; {
		middle := (low + high) / 2
		if planned, fits := s.cluster.Without(podsOf(order[:middle])); fits {
			high, order, nodes = middle, order[:middle], planned
		} else {
			low = middle + 1
		}
	}

	// Groups without a pod on the plan's nodes are most likely not needed, so one plan often spares them all.
	planned := sets.New(nodes...)
	var near, far []*victimGroup
	for _, g := range order {
		if slices.ContainsFunc(g.pods, func(c *Candidate) bool { return planned.Has(c.Node) }) {
			near = append(near, g)
		} else {
			far = append(far, g)
		}
	}
	return s.trim(order, far, near), true
}

// trim is given groups that are known to make room. Batch by batch, it spares those without which the
// WhatIf still finds a plan, and returns the pods of the others.
func (s *search) trim(enough []*victimGroup, batches ...[]*victimGroup) []*Candidate {
	s.choose(enough...)
	// spareSome halves the groups until they can be spared together, the costlier half first.
	var spareSome func(groups []*victimGroup)
	spareSome = func(groups []*victimGroup) {
		if len(groups) == 0 {
			return
		}
		s.spare(groups...)
		if s.Trials > 0 && s.mayFit() {
			s.Trials--
			if _, fits := s.cluster.Without(podsOf(onlyChosen(enough))); fits {
				return
			}
		}
		s.choose(groups...)
		if len(groups) > 1 {
			spareSome(groups[len(groups)/2:])
			spareSome(groups[:len(groups)/2])
		}
	}
	for _, batch := range batches {
		spareSome(batch)
	}
	return podsOf(onlyChosen(enough))
}

// byPreference orders all groups by tier. In a tier, those of the hint come first, and the members of
// a gang are side by side. Groups that would break a disruption budget come last of all.
func (s *search) byPreference(hint victimSet) []*victimGroup {
	hinted, first := sets.New(hint.groups...), map[*Gang]int{}
	for _, g := range slices.Backward(s.groups) {
		first[g.gang] = g.id
	}
	podsLost := func(g *victimGroup) int64 {
		if hinted.Has(g) {
			return -1
		}
		return g.costAlone[lost]
	}
	var within, beyond []*victimGroup
	for _, g := range slices.SortedStableFunc(slices.Values(s.groups), func(a, b *victimGroup) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(podsLost(a), podsLost(b)), cmp.Compare(first[a.gang], first[b.gang]))
	}) {
		if s.addedBy(g.victimCost)[violations] > 0 {
			beyond = append(beyond, g)
			continue
		}
		s.choose(g)
		within = append(within, g)
	}
	s.spare(within...)
	return append(within, beyond...)
}
