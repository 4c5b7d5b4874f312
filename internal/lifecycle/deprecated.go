package lifecycle

import "muster.dev/muster/pkg/gang"

// HoldsSuspended sets aside, or brings back, the holds of a gang that was given as
// a PodUnschedulable. Only package arbiter needs it, for callers that start gangs themselves.
type HoldsSuspended struct {
	Gang      gang.ID
	Suspended bool
}

func (e HoldsSuspended) apply(m *Machine) {
	m.withPlainPod(e.Gang, func(g *gangState) { g.room.suspended = e.Suspended })
}

// NeedsRoom reports whether a gang has a goal to plan for. Only a coordinator with a separate arbiter asks.
func (m *Machine) NeedsRoom(id gang.ID) bool {
	members := m.cluster.Gang(id)
	return members != nil && members.Ours() && members.Tally().Goal != nil
}
