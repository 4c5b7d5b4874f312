package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A move is an early repair, for an inseparable gang whose replacements find no room in its topology's domain.
// Its bound members are evicted only if all of it would fit elsewhere, and that room is held for its new pods.

// maxMoveDelay is how long a gang waits for room in its own domain, unless it is repaired sooner anyway.
const maxMoveDelay = time.Minute

type moveState struct {
	// due is that of the last move for which the gang was planned again.
	due time.Time
	// room has a placeholder for each member, and is held until heldUntil.
	room      []*v1.Pod
	heldUntil time.Time
}

// dueMove returns nil unless the gang may be moved now.
func (m *Machine) dueMove(g *gangState, members *gangindex.Gang, tally gang.Tally) *dueRepair {
	confined := func(goal *gang.Goal) bool { return goal.Required != "" && len(goal.Nodes) > 0 }
	if tally.HasMinimum || !tally.Declaration.DeclaredInseparable || tally.Goal == nil || !tally.Goal.Any(confined) {
		return nil
	}
	r := m.dueRepair(g, members, true)
	if r == nil || r.Obstacle != "" {
		return nil
	}
	return r
}

// syncMove has a gang planned again when it may first be moved. A move is searched for after each plan that fails.
func (m *Machine) syncMove(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	if r := m.dueMove(g, members, tally); r != nil && !r.Due.Equal(g.move.due) {
		g.move.due, g.planning.retry = r.Due, true
	}
	if len(g.move.room) > 0 && !m.now.Before(g.move.heldUntil) {
		m.endMove(g)
	}
}

// seekMove is for a gang for which no eviction of others helps.
func (m *Machine) seekMove(g *gangState) {
	members := m.cluster.Gang(g.id)
	reported := m.args.Repair.Mode == config.Report && g.repair.announced != ""
	if g.pod != nil || members == nil || reported || m.dueMove(g, members, g.tally(members)) == nil {
		m.seekNodes(g)
		return
	}
	search := FindMove{Request: m.searchRequest(g), Bound: members.PlacedPods()}
	if search.Tally, search.Pods = members.Anew(placeholder.Replacing); search.Tally.Goal == nil {
		m.seekNodes(g)
		return
	}
	m.emit(search)
}

func (e MoveFound) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		var r *dueRepair
		if members := m.cluster.Gang(g.id); e.Plan != nil && members != nil {
			r = m.dueMove(g, members, g.tally(members))
		}
		if r != nil {
			r.Cause += "; its domain lacks the room that it would have elsewhere"
			m.repair(g, r)
		}
		if r == nil || m.args.Repair.Mode == config.Report {
			m.seekNodes(g)
			return
		}
		m.endReservation(g)
		m.endProvisioning(g)
		m.endMove(g)
		for _, pod := range e.Plan {
			standIn := placeholder.Replacing(pod)
			standIn.Spec.NodeName = pod.Spec.NodeName
			g.move.room = append(g.move.room, standIn)
		}
		// The owner makes new pods once the old ones have gone, and has as long for that as a driver has.
		g.move.heldUntil, m.moving = m.now.Add(longestGrace(r.bound)+m.args.DriverTimeout), append(m.moving, g)
		m.endSearch(g, nil)
	})
}

func (m *Machine) endMove(g *gangState) {
	g.move.room, m.moving = nil, without(m.moving, g)
}

// endMoveOf is for a gang that has started. It may have been moved under another name, if its owner counts its restarts.
func (m *Machine) endMoveOf(id gang.ID) {
	for _, g := range slices.Clone(m.moving) {
		if g.id == id || g.id.Ref == id.Ref && m.cluster.Gang(g.id) == nil {
			m.endMove(g)
			m.setDeadline(g, m.now)
		}
	}
}

func (m *Machine) moveHolds(g *gangState) contention.HoldSet {
	held := m.holdUntil(g, contention.Replacement, g.move.room, g.move.heldUntil)
	held.Terms.SparesWorkload = len(held.Pods) > 0 && m.cluster.Gang(g.id) == nil
	return held
}
