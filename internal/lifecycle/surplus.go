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
	if len(admitted) > 0 {
		added := slices.DeleteFunc(members.Pending(), func(pod *v1.Pod) bool {
			_, surplus := admitted[pod.UID]
			return !surplus || s.admits(pod.UID)
		})
		if len(added) > 0 {
			m.emit(Activate{added})
		}
	}
	s.admitted = admitted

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
		g.surplus.inFlight = map[types.UID]bool{}
	}
	g.surplus.inFlight[e.Pod] = false
	if !g.surplus.admits(e.Pod) {
		m.cancelSurplus(g, e.Pod)
	}
}

func (e SurplusFinished) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		delete(g.surplus.inFlight, e.Pod)
		m.syncSoon(g)
	})
}
