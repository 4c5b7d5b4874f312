package coordinator

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/lifecycle"
)

// The methods in this file follow a Pinned member from Permit to its outcome.

// AssignmentOf returns the assignment of a member between its PreFilter and its outcome, or nil.
func (c *Coordinator) AssignmentOf(pod *v1.Pod) *Assignment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.assignments[pod.UID]
}

// Reserved is called when a member has reserved its node. It reports whether the member is the last to do so.
func (c *Coordinator) Reserved(a *Assignment) (last bool) {
	c.mu.Lock()
	defer c.unlock()
	c.step(lifecycle.MemberReserved{Member: a.member, Leads: a.Claims.Leads})
	return a.member.Attempt.AllReached(attempt.Reserved)
}

// Prepared is called when a member has passed PreBind. It reports whether the member is the last to do so.
func (c *Coordinator) Prepared(a *Assignment) (last bool) {
	c.mu.Lock()
	defer c.unlock()
	c.step(lifecycle.MemberPrepared{Member: a.member, Leads: a.Claims.Leads})
	return a.member.Attempt.AllReached(attempt.Prepared)
}

// Enter moves a member's attempt to its next stage, unless the gang has changed. It returns the cause if the attempt is aborted.
func (c *Coordinator) Enter(a *Assignment, stage attempt.Stage) error {
	c.send(lifecycle.StageReached{Attempt: a.member.Attempt, Stage: stage})
	return a.Launch.Err()
}

// Abort gives up a member's attempt, for a cause that is not that member's own.
func (c *Coordinator) Abort(a *Assignment, cause error) {
	c.send(lifecycle.PlanInvalidated{Attempt: a.member.Attempt, Cause: cause})
}

// BindingFailed is called each time that a member's binding has.
func (c *Coordinator) BindingFailed(a *Assignment, err error) {
	c.send(lifecycle.BindingFailed{Member: a.member, Err: err})
}

// BindingAbandoned is called before a member gives back a node that would still do, so that its room can be held.
func (c *Coordinator) BindingAbandoned(a *Assignment) {
	c.send(lifecycle.BindingAbandoned{Member: a.member})
}

// Bound is called when a member has been bound.
func (c *Coordinator) Bound(a *Assignment) {
	c.mu.Lock()
	defer c.unlock()
	delete(c.assignments, a.Pod.Pod.UID)
	c.index.Assume(a.Pod.Pod.UID, a.Node())
	c.step(lifecycle.MemberBound{Member: a.member})
}

// Failed is called when a member has given its node back. Unless binding has begun, its siblings are sent back too.
func (c *Coordinator) Failed(a *Assignment, why string) {
	c.mu.Lock()
	defer c.unlock()
	delete(c.assignments, a.Pod.Pod.UID)
	c.step(lifecycle.MemberFailed{Member: a.member, Why: why, BeganPreBind: a.BeganPreBind})
}
