package lifecycle

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// watchLag gives the watch time to show that members were evicted, so that no other starts beside them.
const watchLag = time.Second

// repairState is for a gang that is stuck with only some members bound.
type repairState struct {
	// evicting is set while the API server is being asked. No plan is made meanwhile.
	evicting  *dueRepair
	notBefore time.Time
	// announced is the message of the last Event.
	announced string
}

// dueRepair is a decision whose time has come.
type dueRepair struct {
	contention.RepairDecision
	bound []*v1.Pod
	// witness is the pod on which Events are recorded if the gang has no object.
	witness *v1.Pod
}

// syncRepair has the bound members of a stuck gang evicted, once that is due.
func (m *Machine) syncRepair(g *gangState, members *gangindex.Gang, tally gang.Tally) {
	if tally.Placed == 0 || tally.HasMinimum {
		g.repair.announced = ""
		return
	}
	if r := m.dueRepair(g, members, false); r != nil && (tally.Goal == nil || !g.mayYetComplete()) {
		m.repair(g, r)
	}
}

// repair evicts the bound members, or says why it does not.
func (m *Machine) repair(g *gangState, r *dueRepair) {
	switch pods := gang.Quantify(len(r.bound), "bound pod"); {
	case r.Obstacle != "":
		m.announceRepair(g, r, ReasonRepairBlocked, "Its "+pods+" cannot be evicted: "+r.Obstacle)
	case m.args.Repair.Mode == config.Report:
		m.announceRepair(g, r, ReasonWouldRepair, "Its "+pods+" would be evicted")
	default:
		g.repair.evicting = r
		m.emit(Repair{g.id, r.bound, fmt.Sprintf("Evicted so that gang %s can start again whole: %s.", g.id, r.Cause)})
	}
}

// dueRepair returns nil unless the gang is stuck, and has been for long enough. A move is due sooner.
func (m *Machine) dueRepair(g *gangState, members *gangindex.Gang, moves bool) *dueRepair {
	if m.args.Repair.Mode == config.Disabled || g.repair.evicting != nil || m.closed {
		return nil
	}
	partial := members.ForRepair(g.run.history)
	partial.ShortSince, partial.FromLoss = g.degraded.shortSince(), moves
	after := m.args.Repair.After
	if moves {
		after = min(after, maxMoveDelay)
	}
	decision, stuck := contention.DecideRepair(partial, after)
	g.run.history.Cut = g.run.history.Cut || decision.Cut // The pod that proves it may be deleted.
	if !stuck || m.waitUntil(g, decision.Due) || m.waitUntil(g, g.repair.notBefore) {
		return nil
	}
	r := &dueRepair{RepairDecision: decision, bound: members.PlacedPods()}
	r.witness = append(members.Pending(), r.bound...)[0]
	if r.Obstacle == "" {
		if err := m.cluster.MayEvict(r.bound); err != nil {
			r.Obstacle = err.Error()
			m.waitUntil(g, m.now.Add(m.repairPoll()))
		}
	}
	return r
}

// wouldRepairNow reports whether only the gang's attempt keeps its bound members from being evicted.
func (m *Machine) wouldRepairNow(g *gangState, members *gangindex.Gang) bool {
	r := m.dueRepair(g, members, false)
	return r != nil && r.Obstacle == "" && m.args.Repair.Mode == config.Enabled
}

// mayYetComplete reports whether a partly bound gang has something left to try, as after a restart.
func (g *gangState) mayYetComplete() bool {
	p := &g.planning
	if p.current != nil || p.lastFailed != nil && p.lastFailed.Wait.Reason == gang.Preempting {
		return true
	}
	planIsDue := p.lastFailed == nil || p.retry
	return planIsDue && g.start.failures == 0
}

func (e RepairEnded) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		r := g.repair.evicting
		if r == nil {
			return // The gang has gone, and come back, meanwhile.
		}
		g.repair.evicting = nil
		pods := gang.Quantify(len(r.bound), "bound pod")
		if history := &g.run.history; e.Err != nil {
			m.endMove(g)
			g.repair.notBefore = m.now.Add(m.repairPoll())
			m.announceRepair(g, r, ReasonRepairBlocked, fmt.Sprintf("Its %s cannot be evicted: %v", pods, e.Err))
		} else {
			history.Rounds, history.LastRound = history.Rounds+1, m.now
			g.start.backoffUntil = m.now.Add(watchLag)
			m.announceRepair(g, r, ReasonRepairing, fmt.Sprintf("Evicted its %s, so that it can start again whole (round %d)", pods, history.Rounds))
		}
		m.sync(g)
	})
}

// announceRepair records an Event about a stuck gang, unless it is the same as the last.
func (m *Machine) announceRepair(g *gangState, r *dueRepair, reason, what string) {
	message := fmt.Sprintf("Gang %s is stuck: %s. %s.", g.id, r.Cause, what)
	if message != g.repair.announced {
		g.repair.announced = message
		m.emit(Announce{Gang: g.id, Member: r.witness, Type: v1.EventTypeWarning, Reason: reason, Message: message})
	}
}

// repairPoll is how often a repair that was refused is tried again.
func (m *Machine) repairPoll() time.Duration {
	return min(max(m.args.Repair.After, time.Second), 30*time.Second)
}
