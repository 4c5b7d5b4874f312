package lifecycle

import (
	"time"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// In a long line, most gangs would only fail again if they were woken. The caller may put off Woken for a gang
// that waits for nothing but room, for as long as it can tell that there is too little.

// Rank returns the one that a gang would have if it were planned now.
func (m *Machine) Rank(id gang.ID) gang.Rank {
	g := m.gangs[id]
	if g == nil {
		return gang.Rank{}
	}
	rank := g.rank
	if m.order.IsFair() {
		rank.Share = m.order.Share(id.Namespace)
	}
	return rank
}

// WaitsOnlyForRoom reports whether a gang's next plan can be put off, unless the gang fits or can preempt.
func (m *Machine) WaitsOnlyForRoom(id gang.ID, now time.Time) bool {
	g := m.gangs[id]
	if g == nil || g.phase != Waiting || g.planning.lastFailed == nil || !g.planning.lastFailed.Wait.Reason.LacksRoom() {
		return false
	}
	r := &g.room
	// One that waits for its turn to ask for nodes is planned again when that may have come.
	asksForNodes := r.provisioning != nil && (r.provisioning.behind == nil || r.provisioning.pause != nil)
	if r.preemption != nil || r.reservation != nil || asksForNodes || r.startup.plan != nil {
		return false
	}
	// Among pods that never end, no gang takes a place for a reservation, and each would search again at every event.
	return !r.couldReserve || r.foundNoReservation || !m.reservations.Admits(id, m.Rank(id), now)
}

// MayPreempt is false if a gang evicts no pod for its lower priority.
func (m *Machine) MayPreempt(id gang.ID) bool {
	g := m.gangs[id]
	return g != nil && !g.room.neverPreempts && m.args.Preemption.Mode != config.Disabled
}

// IsQueued reports whether a gang has a member in the scheduling queue, or in its cycle, to plan it.
func (m *Machine) IsQueued(id gang.ID) bool {
	g := m.gangs[id]
	return g != nil && g.planning.activated && g.start.attempt == nil
}
