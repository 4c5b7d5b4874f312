// Package attempt records one try to start a gang, from its plan until every
// member is bound or has given its node back. It is pure: time is an argument.
package attempt

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// Stage is how far an attempt has come as a whole.
type Stage int

const (
	// Reserving members take their nodes one by one, in the plan's order.
	Reserving Stage = iota
	// Preparing members wait for their volumes and devices, and for each other.
	// The first user of a shared claim prepares it before the others go on reserving.
	Preparing
	// Binding cannot be aborted: a member may be running already.
	Binding
	// Aborted members are giving their nodes back. None has been bound.
	Aborted
)

// State is how far one member has come.
type State int

const (
	// Planned members wait outside the scheduling queue.
	Planned State = iota
	// Pinned members are in their scheduling cycle.
	Pinned
	// Reserved members are in the scheduler's cache, at Permit or in PreBind.
	Reserved
	// Prepared members have passed PreBind.
	Prepared
	// Bound members have their node in the API.
	Bound
	// Failed members have given their node back.
	Failed
)

// Attempt is a plan that is being carried out. Its methods keep its fields in step, so only they write to them.
type Attempt struct {
	// Tally is the count that the plan was made for.
	Tally gang.Tally
	// Members are in the order in which they must reserve their nodes.
	Members []*Member
	Began   time.Time

	Stage      Stage
	StageBegan time.Time
	// Err is the cause of the abort, or nil.
	Err error

	pods   []*v1.Pod
	counts [Failed + 1]int
}

// Member is one pod's part in an attempt.
type Member struct {
	Attempt *Attempt
	// Index is the member's place in the attempt's Members.
	Index int
	// Pod has its planned node's name set.
	Pod   *v1.Pod
	State State
	// BindErr is why the member's latest binding failed, or nil.
	BindErr error
}

// New begins an attempt for pods that have their planned nodes' names set.
func New(now time.Time, tally gang.Tally, pods []*v1.Pod) *Attempt {
	a := &Attempt{Tally: tally, Began: now, StageBegan: now, pods: pods}
	for i, pod := range pods {
		a.Members = append(a.Members, &Member{Attempt: a, Index: i, Pod: pod})
	}
	a.counts[Planned] = len(pods)
	return a
}

// Gang returns the gang that is starting.
func (a *Attempt) Gang() gang.ID { return a.Tally.Declaration.Gang }

// Advance moves a member to a state.
func (m *Member) Advance(state State) {
	m.Attempt.counts[m.State]--
	m.Attempt.counts[state]++
	m.State = state
}

// Enter moves the attempt to a stage, unless it has been aborted.
func (a *Attempt) Enter(now time.Time, stage Stage) {
	if a.Stage != Aborted {
		a.Stage, a.StageBegan = stage, now
	}
}

// Abort ends the attempt unless binding has begun, and reports whether this call ended it.
func (a *Attempt) Abort(now time.Time, cause error) bool {
	if a.Stage >= Binding {
		return false
	}
	a.Stage, a.StageBegan, a.Err = Aborted, now, cause
	return true
}

// Next returns the member that is to reserve its node now, or nil.
func (a *Attempt) Next() *Member {
	if a.Stage != Reserving || a.counts[Planned] == 0 || a.counts[Pinned] > 0 {
		return nil
	}
	return a.Members[len(a.Members)-a.counts[Planned]]
}

// Unreserved returns the pods that are still to reserve their nodes. The caller must not change the slice.
func (a *Attempt) Unreserved() []*v1.Pod {
	if a.Stage >= Binding {
		return nil
	}
	return a.pods[len(a.pods)-a.counts[Planned]-a.counts[Pinned]:]
}

// Count returns the number of members in a state.
func (a *Attempt) Count(state State) int { return a.counts[state] }

// AllReached reports whether every member is in a state, or past it.
func (a *Attempt) AllReached(state State) bool {
	return !slices.ContainsFunc(a.counts[:state], func(members int) bool { return members > 0 })
}

// Ended reports whether no member is on its way to its node any more.
func (a *Attempt) Ended() bool {
	return a.Stage >= Binding && a.counts[Pinned]+a.counts[Reserved]+a.counts[Prepared] == 0
}

// In returns the pods of the members that are in a state.
func (a *Attempt) In(state State) []*v1.Pod {
	var pods []*v1.Pod
	for _, m := range a.Members {
		if m.State == state {
			pods = append(pods, m.Pod)
		}
	}
	return pods
}

// Retrying returns the first member whose binding is being retried, or nil.
func (a *Attempt) Retrying() *Member {
	for _, m := range a.Members {
		if m.State == Prepared && m.BindErr != nil {
			return m
		}
	}
	return nil
}

// BindErr describes the first binding that is being retried, or returns nil.
func (a *Attempt) BindErr() error {
	m := a.Retrying()
	if m == nil {
		return nil
	}
	return fmt.Errorf("the binding of pod %s to node %s fails and is being retried: %w", m.Pod.Name, m.Pod.Spec.NodeName, m.BindErr)
}
