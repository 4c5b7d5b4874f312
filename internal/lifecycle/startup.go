package lifecycle

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/provision"
)

// New nodes lose their start-up taints one by one, and later work could take the first before the last is ready.
// So a gang that will fit once they all are holds that room. With autoscaling, it holds every node that has come anyway.

type startupState struct {
	// plan is held until heldUntil. After that the gang holds nothing for as long again, since some nodes never get ready.
	plan      []*v1.Pod
	heldUntil time.Time
}

func (NodeStarting) apply(m *Machine) { m.nodesStartUntil = m.now.Add(provision.StartupPeriod) }

func (m *Machine) seekStartingNodes(g *gangState) {
	s, r := &g.room.startup, g.room.request
	if !m.now.Before(s.heldUntil.Add(provision.StartupPeriod)) {
		*s = startupState{}
	}
	if !m.now.Before(m.nodesStartUntil) || !s.heldUntil.IsZero() && !m.now.Before(s.heldUntil) {
		s.plan = nil
		m.seekReservation(g)
		return
	}
	m.emit(PlanPastStartup{g.id, r.tally, r.pods, m.now})
}

func (e StartupPlanned) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		s := &g.room.startup
		if s.plan = e.Plan; e.Plan == nil {
			m.seekReservation(g)
			return
		}
		s.heldUntil = earliest(s.heldUntil, m.now.Add(provision.StartupPeriod))
		m.endReservation(g)
		m.endSearch(g, nil)
	})
}

// syncStartup has a gang planned again when its hold has run out.
func (m *Machine) syncStartup(g *gangState) {
	if s := &g.room.startup; s.plan != nil && !m.waitUntil(g, s.heldUntil) {
		s.plan = nil
		m.replan(g)
	}
}
