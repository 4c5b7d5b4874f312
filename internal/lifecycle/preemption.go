package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
)

// A preemption lasts until the gang is bound. Its room is held all that time, and is
// chosen again whenever it will no longer do. Only other pods that keep taking it make the gang back off.

const (
	// maxLateHold is how long room stays held after the victims should have gone.
	maxLateHold = 30 * time.Minute
	// refusalPeriod is how long a gang passes over a pod whose eviction was refused.
	refusalPeriod = time.Minute
	// checkInterval is how often a preemption is checked, in case something has spoilt it from outside its nodes.
	checkInterval = 30 * time.Second
	// firstCheck is the interval while the gang waits for others to stop starting. It doubles each time.
	firstCheck = 100 * time.Millisecond
	// A gang backs off once its room has been taken takenLimit times, and twice as long after each further time.
	takenLimit                                 = 2
	minPreemptionBackoff, maxPreemptionBackoff = 10 * time.Second, 10 * time.Minute
)

type preemptionState struct {
	room *preemption.Room
	// suffices is set if the gang can start in the room once the pods that it waits for have gone.
	suffices bool
	// lateAt is when they should have gone.
	lateAt        time.Time
	checkInterval time.Duration
	// eviction is the serial of the Preempt that the room needs, or zero. evicted is set if any pod has gone for it.
	eviction int
	evicted  bool
	// starting is set while the gang's pods are on their way into the room, and startFailed once they have come back.
	starting, startFailed bool
}

func (p *preemptionState) heldUntil() time.Time { return p.lateAt.Add(maxLateHold) }

// moveTo makes the nodes on which the gang is starting its room. A nil preemption stays nil.
func (p *preemptionState) moveTo(plan []*v1.Pod) {
	if p != nil {
		p.room, p.eviction, p.starting = p.room.MovedTo(plan), 0, true
	}
}

// failStart is for a gang that had its room, and could not use it.
func (p *preemptionState) failStart() {
	if p != nil {
		p.startFailed = true
	}
}

// preemptionHolds keeps the room from the gang's equals too, unless the gang itself has failed to start in it.
func (m *Machine) preemptionHolds(g *gangState) contention.HoldSet {
	p := g.room.preemption
	if p == nil || g.room.suspended {
		return contention.HoldSet{}
	}
	held := m.holdUntil(g, contention.Preemption, p.room.Plan, p.heldUntil())
	a := g.start.attempt
	held.Terms.SparesEquals = p.startFailed && !p.starting || a != nil && a.isRefused()
	return held
}

func (e VictimsFound) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		g.room.searchAt = e.NextOverdue
		if m.args.Preemption.Mode == config.Report {
			m.reportPreemption(g, e.Result)
		} else {
			m.followResult(g, e.Result)
		}
		if g.room.preemption != nil {
			m.endSearch(g, nil)
		} else {
			m.seekReservation(g)
		}
	})
}

func (m *Machine) followResult(g *gangState, result preemption.Result) {
	r := &g.room
	last := r.preemption
	switch {
	case last != nil && result.Continues:
		moved := last.room != result.Room
		last.room, last.suffices = result.Room, true
		if moved {
			m.abortAttemptsIn(g)
		}
		return
	case last != nil && result.Room == nil && result.StillLeaving:
		// The room may do again by the time that the victims have gone, and they must not go in vain.
		last.suffices = false
		return
	case last != nil && last.evicted && result.Taken:
		last.evicted = false
		m.noteRoomTaken(g)
	}
	if result.Room == nil || m.now.Before(r.backoffUntil) {
		r.preemption = nil
		return
	}
	m.beginPreemption(g, result)
}

func (m *Machine) noteRoomTaken(g *gangState) {
	const maxDoublings = 6
	r := &g.room
	if r.timesTaken++; r.timesTaken >= takenLimit {
		r.backoffUntil = m.now.Add(min(minPreemptionBackoff<<min(r.timesTaken-takenLimit, maxDoublings), maxPreemptionBackoff))
	}
}

func (m *Machine) beginPreemption(g *gangState, result preemption.Result) {
	last := ptr.Deref(g.room.preemption, preemptionState{})
	p := &preemptionState{
		room: result.Room, suffices: true, evicted: last.evicted, checkInterval: checkInterval,
		lateAt: m.now.Add(longestGrace(result.Room.Awaited) + preemption.TerminationSlack),
	}
	m.endReservation(g)
	g.room.preemption = p
	if len(result.Victims) > 0 {
		p.eviction, p.evicted = m.victims.add(result.Victims), true
		m.announcePreemption(g, result.Victims)
		m.emit(Preempt{g.id, result.Victims, p.eviction})
	}
	m.abortAttemptsIn(g)

	if len(result.Starting) == 0 {
		return
	}
	// The victims are chosen once it is known which members of those gangs are bound.
	g.room.needsRecheck, p.checkInterval = true, firstCheck
	if last.checkInterval < checkInterval {
		p.checkInterval = min(max(2*last.checkInterval, firstCheck), checkInterval)
	}
	for _, id := range result.Starting {
		if m.IsStarting(id) {
			m.yield(m.gangs[id], g.id)
		}
	}
}

func longestGrace(pods []*v1.Pod) time.Duration {
	var seconds int64
	for _, pod := range pods {
		seconds = max(seconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	}
	return time.Duration(min(seconds, int64(preemption.MaxGracePeriod.Seconds()))) * time.Second
}

// abortAttemptsIn stops gangs of a lower priority that are still to reserve one of a preemptor's
// nodes. They were planned before its hold, and a planned member does not look at holds again.
func (m *Machine) abortAttemptsIn(g *gangState) {
	nodes := sets.New[string]()
	for _, pod := range g.room.preemption.room.Plan {
		nodes.Insert(pod.Spec.NodeName)
	}
	inRoom := func(pod *v1.Pod) bool { return nodes.Has(pod.Spec.NodeName) }
	for _, other := range slices.Clone(m.starting) {
		if other.rank.Priority < g.rank.Priority && slices.ContainsFunc(other.start.attempt.Unreserved(), inRoom) {
			m.abort(other, errYielded)
			m.sync(other)
		}
	}
}

// reportPreemption says once whom the gang would evict, and again only if it needs another number of pods.
func (m *Machine) reportPreemption(g *gangState, result preemption.Result) {
	switch {
	case len(result.Starting) > 0:
		g.room.searchAt = earliest(g.room.searchAt, m.now.Add(time.Second))
	case len(result.Victims) > 0:
		g.room.reportedNeed = g.room.request.tally.Need
		m.announcePreemption(g, result.Victims)
	}
}
