package lifecycle

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A binding that fails is retried for bindTimeout, since the member's siblings may
// be running. This file decides when that stops sooner, and who keeps the room then.

// bindCheckDelay is how long bindings may fail before the machine asks whether to go on.
const bindCheckDelay = 3 * time.Second

type bindingState struct {
	// nextCheck, unless zero, is when it is next decided whether the retries go on.
	nextCheck time.Time
	// stoppedAt, unless zero, is when they were stopped. stopCause is set if a binding was failing then.
	stoppedAt time.Time
	stopCause gang.Wait
	// abandoned are the members that have given up a node that would still do.
	abandoned []*v1.Pod
}

// retainedRoom is the room of abandoned members, between one attempt and the next plan.
type retainedRoom struct {
	pods         []*v1.Pod
	until        time.Time
	sparesEquals bool
}

func (e BindingFailed) apply(m *Machine) {
	m.withAttempt(e.Member.Attempt, func(g *gangState) {
		e.Member.BindErr = e.Err
		if b := &g.start.attempt.binding; b.nextCheck.IsZero() {
			b.nextCheck = m.now.Add(bindCheckDelay)
		}
		m.emit(StatusChanged{g.id})
	})
}

func (e BindingAbandoned) apply(m *Machine) {
	m.withAttempt(e.Member.Attempt, func(g *gangState) {
		b := &g.start.attempt.binding
		b.abandoned = append(b.abandoned, e.Member.Pod)
	})
}

// syncBinding stops the retries if no member runs that would be kept waiting, or if those that run are due for repair.
func (m *Machine) syncBinding(g *gangState, members *gangindex.Gang) {
	a := g.start.attempt
	b := &a.binding
	if b.nextCheck.IsZero() || !b.stoppedAt.IsZero() || m.waitUntil(g, b.nextCheck) {
		return
	}
	switch {
	case a.Retrying() == nil:
		b.nextCheck = time.Time{}
	case !a.leavesPartial() || members != nil && m.wouldRepairNow(g, members):
		m.stopRetries(g)
	default:
		b.nextCheck = m.now.Add(time.Second)
		m.waitUntil(g, b.nextCheck)
	}
}

func (m *Machine) stopRetries(g *gangState) {
	a := g.start.attempt
	if a.Stage != attempt.Binding || !a.binding.stoppedAt.IsZero() {
		return
	}
	a.binding.stoppedAt = m.now
	// The cause is noted here, where it does not depend on which member happens to fail last.
	if member := a.Retrying(); member != nil {
		a.binding.stopCause = gang.Waitf(gang.StartFailed, "pod %s could not start on node %s: %v", member.Pod.Name, member.Pod.Spec.NodeName, member.BindErr)
		g.start.lastFailure = a.binding.stopCause
	}
	m.emit(StopRetries{a.Attempt})
}

// isRefused reports whether the attempt is giving up with no member running.
func (a *attemptState) isRefused() bool {
	return !a.leavesPartial() && (!a.binding.stoppedAt.IsZero() || len(a.binding.abandoned) > 0)
}

// retain keeps the room of an ended attempt's abandoned members. If none of the gang runs, it is kept only from lower
// priorities, whose pods the gang would otherwise evict in vain, and only for bindTimeout however often it tries.
func (m *Machine) retain(g *gangState, a *attemptState) {
	s := &g.start
	s.retained = retainedRoom{pods: a.binding.abandoned, until: s.backoffUntil.Add(m.args.PermitTimeout)}
	if a.isRefused() {
		s.refusedSince = earliest(s.refusedSince, a.Began)
		s.retained.until, s.retained.sparesEquals = s.refusedSince.Add(m.args.BindTimeout), true
		m.endReservation(g)
	}
}

func (m *Machine) retainedHolds(g *gangState) contention.HoldSet {
	if a := g.start.attempt; a != nil {
		held := g.hold(contention.Start, a.binding.abandoned)
		held.Terms.SparesEquals = a.isRefused()
		return held
	}
	retained := g.start.retained
	held := m.holdUntil(g, contention.Start, retained.pods, retained.until)
	held.Terms.SparesEquals = retained.sparesEquals
	return held
}
