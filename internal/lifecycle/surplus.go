package lifecycle

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/gang"
)

// surplusState is the pending members above a gang's minimum, which start one by one.
type surplusState struct {
	// admitted may all be in the queue, each with the topology that it must keep to.
	admitted map[types.UID][]gang.Anchor
	// inFlight are between Permit and their outcome, and true once they are cancelled.
	// They count as pending until they are bound, since their volumes may never come.
	inFlight map[types.UID]bool
	// nodes has those of the members that the last tally took for pending, and that have reserved one.
	nodes map[types.UID]string
	// byRank is the tally's, with those nodes. ranks has the place of each admitted member in it.
	byRank []gang.RankedMember
	ranks  map[types.UID]int
}

// readRanks follows a change of the admitted members.
func (s *surplusState) readRanks(byRank []gang.RankedMember) {
	maps.DeleteFunc(s.nodes, func(pod types.UID, _ string) bool {
		_, inFlight := s.inFlight[pod]
		return !inFlight
	})
	if s.byRank, s.ranks = nil, nil; len(s.admitted) == 0 {
		return
	}
	s.byRank, s.ranks = slices.Clone(byRank), make(map[types.UID]int, len(s.admitted))
	for rank, member := range byRank {
		if s.admits(member.UID) {
			s.ranks[member.UID], s.byRank[rank].Node = rank, s.nodes[member.UID]
		}
	}
}

// anchorsOf returns the topologies that a member must follow. Where no sibling is bound yet, one in flight may have chosen the domain.
func (s *surplusState) anchorsOf(pod types.UID) []gang.Anchor {
	anchors := slices.Clone(s.admitted[pod])
	for i, a := range anchors {
		if len(a.Nodes) > 0 || a.OfSegment {
			continue
		}
		for sibling, node := range s.nodes {
			if sibling != pod && slices.ContainsFunc(s.admitted[sibling], func(other gang.Anchor) bool { return other.Part == a.Part && !other.OfSegment }) {
				anchors[i].Nodes = append(anchors[i].Nodes, node)
			}
		}
		slices.Sort(anchors[i].Nodes)
	}
	return anchors
}

func (s *surplusState) admits(pod types.UID) bool {
	_, admitted := s.admitted[pod]
	return admitted
}

// syncSurplus lets new surplus members into the queue, and cancels those in flight that
// the gang now needs for its minimum. It reports whether any of these has yet to come back.
func (m *Machine) syncSurplus(g *gangState, members *gangindex.Gang, tally gang.Tally) (cancelling bool) {
	s := &g.surplus
	admitted := tally.Surplus
	if a := g.start.attempt; a != nil && len(admitted) > 0 {
		// The last pod of a unit is surplus once the others are bound, but its own binding is under way.
		admitted = maps.Clone(admitted)
		for _, member := range a.Members {
			delete(admitted, member.Pod.UID)
		}
	}
	before := s.admitted
	s.admitted = admitted
	s.readRanks(tally.ByRank)
	var added []*v1.Pod
	for _, member := range s.byRank {
		if _, known := before[member.UID]; !known && s.admits(member.UID) {
			added = append(added, members.PendingPod(member.UID))
		}
	}
	if len(added) > 0 {
		m.emit(Activate{added})
	}

	needed := map[types.UID]bool{}
	for uid, cancelled := range s.inFlight {
		if !s.admits(uid) && members.PendingPod(uid) != nil {
			needed[uid] = cancelled
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(needed)) {
		m.cancelSurplus(g, uid)
	}
	return len(needed) > 0
}

func (m *Machine) cancelSurplus(g *gangState, pod types.UID) {
	if !g.surplus.inFlight[pod] {
		g.surplus.inFlight[pod] = true
		m.emit(CancelSurplus{pod})
	}
}

func (e SurplusPermitted) apply(m *Machine) {
	g := m.gangs[e.Gang]
	if g == nil {
		m.emit(CancelSurplus{e.Pod})
		return
	}
	if g.surplus.inFlight == nil {
		g.surplus.inFlight, g.surplus.nodes = map[types.UID]bool{}, map[types.UID]string{}
	}
	g.surplus.inFlight[e.Pod] = false
	if rank, admitted := g.surplus.ranks[e.Pod]; admitted {
		g.surplus.byRank[rank].Node, g.surplus.nodes[e.Pod] = e.Node, e.Node // The next one may be scheduled before the gang is counted again.
	} else {
		m.cancelSurplus(g, e.Pod)
	}
}

func (e SurplusFinished) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		delete(g.surplus.inFlight, e.Pod)
		m.syncSoon(g)
	})
}
