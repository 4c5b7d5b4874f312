package lifecycle

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// expectedState is room that is held for members that a driver's owner has yet to make. It belongs to the
// gang that they will be members of, so that they may use it. That gang may have no member so far.
type expectedState struct {
	// driver is the gang whose plan has found the room, and rank that gang's.
	driver gang.ID
	rank   gang.Rank
	until  time.Time
	// planned has the placeholders of each set, and held those whose room no member has taken.
	planned map[string][]*v1.Pod
	held    []*v1.Pod
}

// expectedSets returns what a gang's live members expect, each set once.
func (m *Machine) expectedSets(members *gangindex.Gang) (sets []placeholder.Set) {
	type key struct {
		gang gang.ID
		set  string
	}
	seen, arrivals := map[key]bool{}, map[gang.ID]map[string]*arrival{}
	placed := podsByUID(members.PlacedPods())
	for _, member := range members.Members() {
		driver := cmp.Or(placed[member.UID], members.PendingPod(member.UID))
		for _, e := range member.Declaration.Expected {
			if driver == nil || seen[key{e.Gang, e.Set}] {
				continue
			}
			seen[key{e.Gang, e.Set}] = true
			if arrivals[e.Gang] == nil {
				arrivals[e.Gang] = arrivalsIn(m.cluster.Gang(e.Gang))
			}
			if e.Gang == member.Declaration.Gang {
				e.SameDomain = cmp.Or(e.SameDomain, e.Topology.Required) // The driver is a member too.
			}
			a := ptr.Deref(arrivals[e.Gang][e.Set], arrival{})
			sets = append(sets, placeholder.Set{Expected: e, Driver: driver, DriverNode: member.Node, Arrived: a.byNode, Done: a.done})
		}
	}
	if room := members.Tally().Declaration.Room; len(sets) == 0 && room != nil {
		return restOf(room, members)
	}
	return sets
}

// arrival is the members of one set that have a node, or have succeeded.
type arrival struct {
	byNode map[string][]*v1.Pod
	done   int
}

func arrivalsIn(members *gangindex.Gang) map[string]*arrival {
	arrivals := map[string]*arrival{}
	if members == nil {
		return arrivals
	}
	placed := podsByUID(members.PlacedPods())
	for _, member := range members.Members() {
		a := cmp.Or(arrivals[member.Declaration.Set], &arrival{byNode: map[string][]*v1.Pod{}})
		arrivals[member.Declaration.Set] = a
		if member.State == gang.Succeeded {
			a.done++
		} else if pod := placed[member.UID]; pod != nil {
			a.byNode[member.Node] = append(a.byNode[member.Node], pod)
		}
	}
	return arrivals
}

// restOf returns the set of a gang of which only the total is known. Its driver is its oldest placed member, or else the next to start.
func restOf(total v1.ResourceList, members *gangindex.Gang) []placeholder.Set {
	var driver *v1.Pod
	if placed := members.PlacedPods(); len(placed) > 0 {
		driver = slices.MinFunc(placed, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	} else if goal := members.GoalPods(); len(goal) > 0 {
		driver = goal[0]
	} else {
		return nil
	}
	arrived := members.Placed()
	for node, pods := range arrived {
		arrived[node] = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod == driver })
	}
	expected := gang.Expected{Gang: members.Tally().Declaration.Gang}
	return []placeholder.Set{{Expected: expected, Total: placeholder.Remainder(total, []*v1.Pod{driver}), Driver: driver, Arrived: arrived}}
}

func podsByUID(pods []*v1.Pod) map[types.UID]*v1.Pod {
	byUID := make(map[types.UID]*v1.Pod, len(pods))
	for _, pod := range pods {
		byUID[pod.UID] = pod
	}
	return byUID
}

// holdPlaceholders gives the placeholders of a driver's plan to the gangs that they stand for.
func (m *Machine) holdPlaceholders(g *gangState, sets []placeholder.Set, plan []*v1.Pod) {
	m.endExpectations(g)
	d, planned := g.driver, podsByUID(plan)
	for _, set := range sets {
		var pods []*v1.Pod
		for _, pod := range set.Pods() {
			if planned[pod.UID] != nil {
				pods = append(pods, planned[pod.UID])
			}
		}
		if len(pods) == 0 {
			continue
		}
		e := &m.findOrAdd(set.Gang).expected
		if !slices.Contains(d.heldFor, set.Gang) {
			d.heldFor = append(d.heldFor, set.Gang)
			*e = expectedState{driver: g.id, rank: g.rank, until: d.heldUntil, planned: map[string][]*v1.Pod{}}
		}
		e.planned[set.Set], e.held = pods, append(e.held, pods...)
	}
}

// releaseServed keeps only as much of a set's room as its pods that are still owed need.
func (e *expectedState) releaseServed(set placeholder.Set) {
	if served := set.Served(e.planned[set.Set]); len(served) > 0 {
		e.held = missingFrom(served, e.held)
	}
}

// endExpectations ends the holds of a driver's plan, but for those that a later driver has planned again.
func (m *Machine) endExpectations(g *gangState) {
	for _, id := range g.driver.heldFor {
		m.with(id, func(target *gangState) {
			if target.expected.driver != g.id {
				return
			}
			target.expected = expectedState{}
			if target != g && m.cluster.Gang(id) == nil {
				m.sync(target) // Nothing else is known of it, so it is forgotten.
			}
		})
	}
	g.driver.heldFor = nil
}

// syncExpected has the drivers that expect a gang's members look at how many have come.
func (m *Machine) syncExpected(g *gangState, tally gang.Tally) {
	if tally.Declaration.Set == "" {
		return
	}
	for _, other := range slices.Clone(m.drivers) {
		if other != g && other.start.attempt == nil && slices.Contains(other.driver.awaited, g.id) {
			if members := m.cluster.Gang(other.id); members != nil {
				m.syncDriver(other, members, members.Tally())
			}
		}
	}
}

func (m *Machine) expectedHolds(g *gangState) contention.HoldSet {
	held := m.holdUntil(g, contention.Executors, g.expected.held, g.expected.until)
	held.Terms.Rank = g.expected.rank
	return held
}
