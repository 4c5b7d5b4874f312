// Package freeroom tells, without a plan, that a gang cannot fit yet. It counts only resources, and
// takes all else in the gang's favour. So its "no" is certain, and its "yes" is worth a plan.
package freeroom

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
)

// Need is what the nodes must have free, or a gang has no plan. The zero value is always met.
type Need struct {
	demands []demand
	// topology, unless empty, is a node label of which all members must have the same value.
	topology string
}

// Shape is members that are alike.
type Shape struct {
	// Requests has only resources that the scheduler never overcommits.
	Requests map[v1.ResourceName]int64
	// Affinity is nil if any node will do.
	Affinity *nodeaffinity.RequiredNodeAffinity
	Count    int
}

// demand is room for some members.
type demand struct {
	// requests begin with the one that rules out most nodes.
	requests []request
	affinity *nodeaffinity.RequiredNodeAffinity
	members  int
}

type request struct {
	name   v1.ResourceName
	amount int64
}

// maxDemands bounds what a check costs. Leaving a demand out only makes it more optimistic.
const maxDemands = 4

// NewNeed is for a gang that must place some of the members of its shapes, within one domain of a topology unless that is empty.
func NewNeed(shapes []Shape, members int, topology string) Need {
	optional, least := -members, maps.Clone(shapes[0].Requests)
	for _, s := range shapes {
		optional += s.Count
		for name := range least {
			least[name] = min(least[name], s.Requests[name])
		}
	}
	n := Need{topology: topology}
	if len(shapes) > 1 {
		n.add(Shape{Requests: least}, members)
	}
	for _, s := range slices.SortedStableFunc(slices.Values(shapes), func(a, b Shape) int { return cmp.Compare(b.Count, a.Count) }) {
		n.add(s, s.Count-optional)
	}
	return n
}

func (n *Need) add(s Shape, members int) {
	d := demand{affinity: s.Affinity, members: members}
	for name, amount := range s.Requests {
		if amount > 0 {
			d.requests = append(d.requests, request{name, amount})
		}
	}
	// Extended resources come first, and then CPU.
	order := map[v1.ResourceName]int{v1.ResourceCPU: 1, v1.ResourceMemory: 2}
	slices.SortFunc(d.requests, func(a, b request) int {
		return cmp.Or(cmp.Compare(order[a.name], order[b.name]), cmp.Compare(a.name, b.name))
	})
	if members > 0 && len(d.requests) > 0 && len(n.demands) < maxDemands {
		n.demands = append(n.demands, d)
	}
}

// Amount returns how much of a resource there is. CPU is in thousandths.
func Amount(r fwk.Resource, name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return r.GetMilliCPU()
	case v1.ResourceMemory:
		return r.GetMemory()
	}
	return r.GetScalarResources()[name]
}
