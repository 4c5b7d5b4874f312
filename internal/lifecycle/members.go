package lifecycle

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
)

// This file follows the members of an attempt from Permit to their outcome.

// withAttempt applies a change to the gang of an attempt that is under way, and then syncs it.
func (m *Machine) withAttempt(a *attempt.Attempt, change func(*gangState)) {
	m.with(a.Gang(), func(g *gangState) {
		if g.start.attempt != nil && g.start.attempt.Attempt == a {
			change(g)
			m.sync(g)
		}
	})
}

func (e MemberReserved) apply(m *Machine) {
	a := e.Member.Attempt
	m.withAttempt(a, func(g *gangState) {
		e.Member.Advance(attempt.Reserved)
		if e.Leads {
			a.Enter(m.now, attempt.Preparing)
			m.emit(StatusChanged{g.id})
		}
		// A hold for a pod with claims keeps all such pods off its node, so its end can make room.
		if claims.Any(e.Member.Pod) && a.AllReached(attempt.Reserved) {
			g.freed = e.Member.Pod
		}
	})
}

func (e MemberPrepared) apply(m *Machine) {
	m.withAttempt(e.Member.Attempt, func(*gangState) {
		e.Member.Advance(attempt.Prepared)
		if e.Leads {
			e.Member.Attempt.Enter(m.now, attempt.Reserving)
		}
	})
}

func (e StageReached) apply(m *Machine) {
	m.withAttempt(e.Attempt, func(g *gangState) {
		if cause := m.causeToAbort(g, m.cluster.Gang(g.id)); cause != nil {
			m.abort(g, cause)
		}
		if e.Attempt.Stage < attempt.Binding {
			e.Attempt.Enter(m.now, e.Stage)
			m.emit(StageChanged{e.Attempt})
			m.emit(StatusChanged{g.id})
		}
	})
}

func (e PlanInvalidated) apply(m *Machine) {
	m.withAttempt(e.Attempt, func(g *gangState) { m.abort(g, e.Cause) })
}

func (e MemberBound) apply(m *Machine) {
	m.withAttempt(e.Member.Attempt, func(g *gangState) {
		e.Member.Advance(attempt.Bound)
		if a := e.Member.Attempt; a.Count(attempt.Bound) == 1 {
			g.run.noteFirstBinding(a)
		}
	})
}

func (e MemberFailed) apply(m *Machine) {
	pod := e.Member.Pod
	m.withAttempt(e.Member.Attempt, func(g *gangState) {
		a := g.start.attempt
		// A member that was deleted fails too, which is no fault of its node.
		if cause := m.causeToAbort(g, m.cluster.Gang(g.id)); cause != nil {
			m.abort(g, cause)
		}
		if a.Err == nil {
			cause := fmt.Errorf("%s could not start on node %s: %s", claims.Describe(pod), pod.Spec.NodeName, e.Why)
			if !m.abort(g, cause) && a.binding.stopCause.IsZero() {
				g.start.lastFailure = gang.Wait{Reason: gang.StartFailed, Cause: cause.Error()}
			}
			g.start.noteFailedOn(pod.UID, pod.Spec.NodeName)
		}
		// The scheduler tells nobody of the room of a pod that Permit has refused at once, as it may the last.
		if !e.BeganPreBind && e.Member.Index == len(a.Members)-1 {
			g.freed = pod
		}
		e.Member.Advance(attempt.Failed)
	})
}

func (s *startState) noteFailedOn(pod types.UID, node string) {
	if s.failedOn == nil {
		s.failedOn = map[types.UID][]string{}
	}
	if !slices.Contains(s.failedOn[pod], node) {
		s.failedOn[pod] = append(s.failedOn[pod], node)
	}
}
