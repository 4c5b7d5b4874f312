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
// chosen again whenever it will no longer do. The gang backs off only if its evictions keep being in vain.

const (
	// maxLateHold is how long room stays held after the victims should have gone.
	maxLateHold = 30 * time.Minute
	// refusalPeriod is how long a gang passes over a pod whose eviction was refused.
	refusalPeriod = time.Minute
	// checkInterval is how often a preemption is checked, in case something has spoilt it from outside its nodes.
	checkInterval = 30 * time.Second
	// firstCheck is the interval while the gang waits for others to stop starting. It doubles each time.
	firstCheck = 100 * time.Millisecond
	// maxUnusableHold is how long room stays held that is free of victims, and will not do.
	maxUnusableHold = time.Minute

	// A gang backs off once its room has been taken takenLimit times, and twice as long after each further time.
	takenLimit                       = 2
	minTakenBackoff, maxTakenBackoff = 10 * time.Second, 10 * time.Minute
	// It backs off for longer each time that it has failed to start in its room until the hold ran out.
	minUnusedBackoff, maxUnusedBackoff = 10 * time.Minute, 24 * time.Hour
)

// prospect says whether a preemptor can expect to start in its room.
type prospect int

const (
	// sufficient room lets it start once the pods that it waits for have gone.
	sufficient prospect = iota
	// insufficient room will not do as things are, and late room has a pod that should have gone. There is no better.
	insufficient
	late
	// unusable room is free of victims, and still will not do.
	unusable
)

type preemptionState struct {
	room     *preemption.Room
	prospect prospect
	// dueAt is when the pods that it waits for should all have gone, and unusableSince when its prospect became that.
	dueAt, unusableSince time.Time
	checkInterval        time.Duration
	// waitsForStarts is set while other gangs must stop starting before the victims are chosen.
	waitsForStarts bool
	// evicted is set if any pod has gone for the room.
	evicted bool
	// starting is set while the gang's pods are on their way into the room, and startFailed once they have come back.
	starting, startFailed bool
}

// evictionState is a Preempt that has not ended. A gang has only one at a time.
type evictionState struct {
	serial int
	// cancelled is set if its victims may no longer be the right ones.
	cancelled bool
}

func (p *preemptionState) heldUntil() time.Time { return p.dueAt.Add(maxLateHold) }

// moveTo makes the nodes on which the gang is starting its room. A nil preemption stays nil.
func (p *preemptionState) moveTo(plan []*v1.Pod) {
	if p != nil {
		p.room, p.starting, p.waitsForStarts, p.unusableSince = p.room.MovedTo(plan), true, false, time.Time{}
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

// syncPreemption ends a preemption whose hold has run out. A gang that could not start in its room would evict in vain again, so it backs off.
func (m *Machine) syncPreemption(g *gangState) {
	r := &g.room
	if r.preemption == nil || m.waitUntil(g, r.preemption.heldUntil()) {
		return
	}
	if r.preemption.startFailed {
		r.backoffUntil, r.backoffNote = m.now.Add(doubled(minUnusedBackoff, r.timesUnused, maxUnusedBackoff)), noteUnused
		r.timesUnused++
	}
	r.preemption = nil
	m.replan(g)
}

// doubled doubles a duration some times, up to a limit.
func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}

func (e VictimsFound) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		g.room.searchAt = e.NextChange
		m.noteSpared(g, e.Spared)
		switch p := g.room.preemption; {
		case m.args.Preemption.Mode == config.Report:
			m.reportPreemption(g, e.Result)
		case p != nil && m.keepsRoom(g, e.Result):
			p.waitsForStarts, p.checkInterval = false, checkInterval
		default:
			m.replaceRoom(g, e.Result)
		}
		if g.room.preemption != nil {
			m.endSearch(g, nil)
		} else {
			m.seekMove(g)
		}
	})
}

// keepsRoom reports whether a preemption goes on as it is. Without a better room it does for a
// while, since its own may do again, and the victims must not have gone in vain.
func (m *Machine) keepsRoom(g *gangState, result preemption.Result) bool {
	p := g.room.preemption
	switch {
	case result.Continues:
		earlier := p.room.Plan
		p.room, p.prospect = result.Room, sufficient
		m.abortAttemptsIn(g, earlier)
	case g.room.eviction != nil:
		// The result counts on pods that may be spared after all, so the gang searches again once that is known.
		g.room.eviction.cancelled = true
	case result.Room != nil:
		return false
	case result.Late:
		p.prospect = late
	case result.StillLeaving:
		p.prospect = insufficient
	default:
		p.prospect, p.unusableSince = unusable, earliest(p.unusableSince, m.now)
		return p.evicted && !result.Entered && m.now.Before(p.unusableSince.Add(maxUnusableHold))
	}
	return true
}

func (m *Machine) replaceRoom(g *gangState, result preemption.Result) {
	r := &g.room
	if last := r.preemption; last != nil && last.evicted && result.Taken {
		last.evicted = false
		if r.timesTaken++; r.timesTaken >= takenLimit {
			r.backoffUntil, r.backoffNote = m.now.Add(doubled(minTakenBackoff, r.timesTaken-takenLimit, maxTakenBackoff)), noteTaken
		}
	}
	if result.Room == nil || m.now.Before(r.backoffUntil) {
		r.preemption = nil
		return
	}
	m.beginPreemption(g, result)
}

func (m *Machine) beginPreemption(g *gangState, result preemption.Result) {
	last := ptr.Deref(g.room.preemption, preemptionState{room: &preemption.Room{}})
	p := &preemptionState{room: result.Room, evicted: last.evicted, checkInterval: checkInterval, waitsForStarts: len(result.Starting) > 0}
	p.expectTermination(m.now)
	m.endReservation(g)
	m.endProvisioning(g)
	g.room.preemption, g.room.startup.plan = p, nil
	if len(result.Victims) > 0 {
		g.room.eviction = &evictionState{serial: m.victims.add(result.Victims)}
		m.announcePreemption(g, result.Victims)
		m.emit(Preempt{g.id, result.Victims, g.room.eviction.serial})
	}
	m.abortAttemptsIn(g, last.room.Plan)

	if !p.waitsForStarts {
		return
	}
	g.room.needsRecheck, p.checkInterval = true, firstCheck
	if last.waitsForStarts {
		p.checkInterval = min(2*last.checkInterval, checkInterval)
	}
	for _, id := range result.Starting {
		m.with(id, func(other *gangState) { m.yield(other, g.id) })
	}
}

// expectTermination is for when the pods that the room waits for begin to terminate.
func (p *preemptionState) expectTermination(now time.Time) {
	p.dueAt = now.Add(longestGrace(p.room.Awaited) + preemption.TerminationSlack)
}

func longestGrace(pods []*v1.Pod) time.Duration {
	var seconds int64
	for _, pod := range pods {
		seconds = max(seconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	}
	return time.Duration(min(seconds, int64(preemption.MaxGracePeriod.Seconds()))) * time.Second
}

// abortAttemptsIn stops gangs of a lower priority that are still to reserve a node where a preemptor holds more than
// by its earlier plan. They were planned before that hold, and a planned member does not look at holds again.
func (m *Machine) abortAttemptsIn(g *gangState, earlier []*v1.Pod) {
	added, _ := difference(earlier, g.room.preemption.room.Plan)
	if len(added) == 0 {
		return
	}
	nodes := sets.New[string]()
	for _, pod := range added {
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
