package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/backfill"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

const (
	minBackoff        = 250 * time.Millisecond
	maxGrowingBackoff = 16 * time.Second
	maxBackoff        = 5 * time.Minute
	// rejectInterval repeats the rejections of an abort. A member that has been
	// told to wait at Permit cannot be found until the framework has listed it.
	rejectInterval = 50 * time.Millisecond
)

// These abort an attempt through no fault of its plan.
var (
	errMembersChanged = errors.New("the gang has changed since it was planned")
	errClosing        = errors.New("the scheduler is stopping")
	errYielded        = errors.New("a gang of higher priority needs its room")
)

func isExternal(cause error) bool {
	return errors.Is(cause, errMembersChanged) || errors.Is(cause, errClosing) || errors.Is(cause, errYielded)
}

// startState is a gang's attempt, and what is left of earlier ones.
type startState struct {
	attempt *attemptState
	// last is the latest attempt that has bound all its members.
	last Start
	// aborted is why the latest attempt was aborted, or nil.
	aborted error

	// failures counts the attempts that have failed in a row, and lastFailure says why the latest did.
	failures    int
	lastFailure gang.Wait
	// failedOn has the nodes on which each member has failed.
	failedOn     map[types.UID][]string
	backoffUntil time.Time
	retained     retainedRoom
	// yieldsTo are the preemptors that must choose their victims before the gang starts again, unless that takes until yieldsUntil.
	yieldsTo    []gang.ID
	yieldsUntil time.Time
	// refusedSince, unless zero, is when the first of those attempts began that could not bind any member.
	refusedSince time.Time
}

type attemptState struct {
	*attempt.Attempt
	// membersChanged is set until the plan has been checked against the new members.
	membersChanged bool
	// rejectedAt is when the members were last sent back from Permit.
	rejectedAt time.Time
	binding    bindingState
	span       string
}

func (s *startState) forgetFailures() {
	s.failures, s.lastFailure, s.failedOn, s.refusedSince = 0, gang.Wait{}, nil, time.Time{}
}

// leavesPartial reports whether the gang would have members bound, but not its minimum, if the attempt stopped now.
func (a *attemptState) leavesPartial() bool {
	return a.Count(attempt.Bound) > 0 || a.Tally.Placed > 0 && !a.Tally.HasMinimum
}

func (m *Machine) beginAttempt(g *gangState, plan *currentPlan, found PlanFound) {
	// The gang may have lost its driver while it was being planned.
	if d := g.driver; d != nil && d.pending {
		d.heldUntil = m.now.Add(m.args.DriverTimeout)
		m.holdPlaceholders(g, plan.expected, found.Plan)
	}
	pods := slices.DeleteFunc(slices.Clone(found.Plan), placeholder.Is)
	a := &attemptState{Attempt: attempt.New(m.now, plan.tally, pods), membersChanged: plan.membersChanged, span: found.Span}
	g.start.attempt, m.starting = a, append(m.starting, g)
	g.room.preemption.moveTo(found.Plan)

	deadline := m.siblingsDeadline(g)
	if deadline.IsZero() && found.Backfill {
		deadline = plan.Ends
	}
	m.emit(AttemptBegan{a.Attempt, plan.revisions, deadline})
}

// siblingsDeadline returns the backfill deadline that replacements inherit. Otherwise a gang could shed it one pod at a time.
func (m *Machine) siblingsDeadline(g *gangState) time.Time {
	var siblings []*v1.Pod
	for _, l := range g.run.losses {
		siblings = append(siblings, l.pod)
	}
	if members := m.cluster.Gang(g.id); members != nil && g.start.attempt.Tally.Placed > 0 {
		siblings = append(siblings, members.PlacedPods()...)
	}
	for _, pod := range siblings {
		if deadline := backfill.Deadline(pod); !deadline.IsZero() {
			return deadline
		}
	}
	return time.Time{}
}

// syncAttempt moves an attempt on, and reports whether it is still under way. It runs at each step of
// each member, so it counts the members only where it must.
func (m *Machine) syncAttempt(g *gangState, members *gangindex.Gang) bool {
	a := g.start.attempt
	if cause := m.causeToAbort(g, members); cause != nil {
		m.abort(g, cause)
	}
	a.membersChanged = false
	if a.Ended() {
		m.endAttempt(g)
		return false
	}

	if next := a.Next(); next != nil {
		g.planning.setActivePod(next.Pod.UID)
		m.activate(g, next.Pod)
	} else {
		g.planning.setActivePod("")
	}
	if a.Err != nil && !m.waitUntil(g, a.rejectedAt.Add(rejectInterval)) {
		a.rejectedAt = m.now
		if waiting := a.In(attempt.Reserved); len(waiting) > 0 {
			m.emit(Reject{waiting, a.Err})
		}
		m.waitUntil(g, m.now.Add(rejectInterval))
	}
	m.syncBinding(g, members)

	// While one more group starts, the others go on running.
	if a.Tally.HasMinimum && members != nil {
		m.syncLosses(g, members, members.Tally())
		m.syncSurplus(g, members, g.tally(members))
	}
	return true
}

func (m *Machine) causeToAbort(g *gangState, members *gangindex.Gang) error {
	switch a := g.start.attempt; {
	case a.Stage >= attempt.Binding:
	case m.closed:
		return errClosing
	case a.membersChanged && !a.stillCompletes(members):
		return errMembersChanged
	case a.Stage == attempt.Reserving && !m.waitUntil(g, a.StageBegan.Add(m.args.PermitTimeout)):
		return fmt.Errorf("its pods did not reserve their nodes within %s", m.args.PermitTimeout)
	case a.Stage == attempt.Preparing && !m.waitUntil(g, a.StageBegan.Add(m.args.PrepareTimeout)):
		return fmt.Errorf("%s was not ready to be bound within %s", a.notPrepared(), m.args.PrepareTimeout)
	}
	return nil
}

// stillCompletes reports whether binding the plan would give the gang its minimum.
func (a *attemptState) stillCompletes(members *gangindex.Gang) bool {
	if members == nil {
		return false
	}
	planned := make([]types.UID, len(a.Members))
	for i, member := range a.Members {
		planned[i] = member.Pod.UID
	}
	tally := members.Tally()
	return tally.Completes(planned) && tally.Declaration.Topology == a.Tally.Declaration.Topology
}

// notPrepared names the members that have not passed PreBind. If any of them has claims, the others only wait for those.
func (a *attemptState) notPrepared() string {
	pods := a.In(attempt.Reserved)
	if slices.ContainsFunc(pods, claims.Any) {
		pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !claims.Any(pod) })
	}
	var names []string
	for _, pod := range pods {
		names = append(names, claims.Describe(pod))
	}
	return gang.Abridge(names)
}

// abort gives up an attempt that has not begun to bind, and reports whether it could.
func (m *Machine) abort(g *gangState, cause error) bool {
	a := g.start.attempt
	if !a.Abort(m.now, cause) {
		return false
	}
	m.emit(StageChanged{a.Attempt})
	if !isExternal(cause) {
		g.start.lastFailure = gang.Wait{Reason: gang.StartFailed, Cause: cause.Error()}
	}
	return true
}

// yield ends a gang's attempt as soon as it can, for a gang of higher priority.
func (m *Machine) yield(g *gangState, to gang.ID) {
	s := &g.start
	if s.yieldsUntil = m.now.Add(maxBackoff); !slices.Contains(s.yieldsTo, to) {
		s.yieldsTo = append(s.yieldsTo, to)
	}
	if s.attempt != nil && !m.abort(g, errYielded) {
		m.stopRetries(g)
	}
	m.sync(g)
}

// syncYield prolongs a gang's backoff while a preemptor has yet to look at it. Otherwise it could be starting again at each look.
func (m *Machine) syncYield(g *gangState) {
	s := &g.start
	s.yieldsTo = slices.DeleteFunc(s.yieldsTo, func(id gang.ID) bool {
		other := m.gangs[id]
		return other == nil || other.room.preemption == nil || !other.room.preemption.waitsForStarts
	})
	if len(s.yieldsTo) > 0 && m.now.Before(s.yieldsUntil) && !m.now.Before(s.backoffUntil) {
		s.backoffUntil = m.now.Add(minBackoff)
	}
}

func (m *Machine) endAttempt(g *gangState) {
	s, a := &g.start, g.start.attempt
	s.attempt, s.aborted, m.starting = nil, a.Err, without(m.starting, g)
	g.planning.setActivePod("")
	if p := g.room.preemption; p != nil {
		p.starting = false
	}
	m.emit(AttemptEnded{a.Attempt})

	bound := a.Count(attempt.Bound)
	if bound > 0 {
		m.giveUpRoom(g)
		m.endMoveOf(g.id)
		m.replanDriversOf(g.id)
	}
	switch {
	case bound == len(a.Members):
		s.last = Start{At: m.now, Placed: a.Tally.Placed + bound, Member: a.Members[0].Pod.ObjectMeta, Span: a.span}
		s.forgetFailures()
	case isExternal(a.Err):
	case a.leavesPartial():
		m.backOff(g, 0) // Its bound members are idle for as long as it stays away.
	default:
		m.backOff(g, earliest(a.binding.stoppedAt, m.now).Sub(a.Began))
		g.room.preemption.failStart()
	}
	m.retain(g, a)
	for _, id := range s.yieldsTo {
		m.with(id, m.recheckRoom)
	}
}

// backOff keeps a gang that has failed out of the queue for a growing time, and for no less than it took room in vain.
func (m *Machine) backOff(g *gangState, inVain time.Duration) {
	growing := doubled(minBackoff, g.start.failures, maxGrowingBackoff)
	g.start.failures++
	g.start.backoffUntil = m.now.Add(min(max(growing, inVain), maxBackoff))
}

// startHolds is the room of planned members until the scheduler's cache has them, and then of those whose binding is given up.
func (m *Machine) startHolds(g *gangState) contention.HoldSet {
	switch a := g.start.attempt; {
	case g.room.preemption != nil:
		return contention.HoldSet{} // The preemption's holds have moved to the same nodes.
	case a != nil && a.Stage != attempt.Binding:
		return g.hold(contention.Start, a.Unreserved())
	}
	return m.retainedHolds(g)
}

// IsStarting reports whether a gang has an attempt.
func (m *Machine) IsStarting(id gang.ID) bool {
	g := m.gangs[id]
	return g != nil && g.start.attempt != nil
}

// Binding returns the number of gangs that have begun to bind, and have not finished.
func (m *Machine) Binding() (gangs int) {
	for _, g := range m.starting {
		if g.start.attempt.Stage == attempt.Binding {
			gangs++
		}
	}
	return gangs
}
