package lifecycle

import (
	"fmt"
	"time"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/gang"
)

// tally returns the one by which a gang is placed now. After its topology-wait, a required topology is only preferred.
func (g *gangState) tally(members *gangindex.Gang) gang.Tally {
	if g.planning.relaxed {
		return members.Tally().Relaxed()
	}
	return members.Tally()
}

// syncRelax ends a gang's wait for its topology, unless pods are being evicted so that it gets that.
func (m *Machine) syncRelax(g *gangState, relaxAt time.Time) {
	p, preemption := &g.planning, g.room.preemption
	due := !relaxAt.IsZero() && !m.waitUntil(g, relaxAt)
	if !due {
		p.relaxed = false
	} else if !p.relaxed && (preemption == nil || preemption.prospect != sufficient) {
		p.relaxed, p.retry, g.room.needsRecheck = true, true, true
		g.surplus.admitted = nil // They are sent to the queue again.
	}
}

// relaxNote tells the user of a gang that finds no room until when it insists on its topology.
func relaxNote(t gang.Tally) string {
	if t.RelaxAt.IsZero() || !t.Goal.Any((*gang.Goal).CanRelax) {
		return ""
	}
	return fmt.Sprintf("at %s, by its %s, the topology becomes a preference", t.RelaxAt.UTC().Format(time.RFC3339), gang.KeyTopologyWait)
}
