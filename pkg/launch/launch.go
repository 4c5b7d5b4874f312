// Package launch follows one plan from the moment it is made until every member
// is bound or has let go of its node.
package launch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
)

// Phase is how far a launch has come as a whole.
type Phase int

const (
	// Reserving members take their nodes one by one, in the plan's order.
	Reserving Phase = iota
	// Preparing members wait for their volumes and devices, and for each other.
	// For a member that leads others to a claim, this phase interrupts the first.
	Preparing
	// Binding cannot be aborted: a member may be running already.
	Binding
	// Aborted members are letting go of their nodes. None has been bound.
	Aborted
)

// Stage is how far one member has come.
type Stage int

// The stages of a member, in order.
const (
	Planned Stage = iota
	// Pinned members are in their scheduling cycle.
	Pinned
	// Reserved members are in the scheduler's cache, at Permit or in PreBind.
	Reserved
	// Prepared members have passed PreBind.
	Prepared
	Bound
	// Returned members are back in the lobby.
	Returned
)

// Seat is one member's part in a launch.
type Seat struct {
	Launch *Launch
	// Pod has its planned node's name set.
	Pod    *framework.PodInfo
	Claims claims.Use
	// State is a copy of the member's cycle state, set before it is Reserved.
	State fwk.CycleState
	// BeganPreBind belongs to the member's binding goroutine.
	BeganPreBind bool

	// stage and bindErr are guarded by the launch's mutex.
	stage   Stage
	bindErr error
}

// Node returns the name of the planned node.
func (s *Seat) Node() string { return s.Pod.Pod.Spec.NodeName }

// Launch is a plan in flight. It is safe for concurrent use.
type Launch struct {
	// Tally is the count that the plan was made for.
	Tally gang.Tally
	// Seats are in the order in which members must reserve their nodes.
	Seats   []*Seat
	Planned time.Time
	// Bases are the objects that must still be current when binding begins.
	Bases []gang.Basis
	// Promise, unless zero, is when the members must have left the reservation that they go into.
	Promise time.Time
	// SharedDevices is held by a member while it writes to a claim that others write to.
	SharedDevices sync.Mutex

	// aborted ends with the cause of an abort; opened is closed when binding may begin.
	aborted context.Context
	abort   context.CancelCauseFunc
	opened  chan struct{}

	mu     sync.Mutex
	phase  Phase
	since  time.Time
	stages [Returned + 1]int
}

// New returns the launch of a plan.
func New(tally gang.Tally, pods []*framework.PodInfo) *Launch {
	now := time.Now()
	l := &Launch{Tally: tally, Planned: now, since: now, opened: make(chan struct{})}
	l.aborted, l.abort = context.WithCancelCause(context.Background())
	for _, pod := range pods {
		l.Seats = append(l.Seats, &Seat{Launch: l, Pod: pod})
	}
	l.stages[Planned] = len(pods)
	return l
}

// Phase returns the launch's phase, and when that began.
func (l *Launch) Phase() (Phase, time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.phase, l.since
}

// Next returns the seat whose turn it is to reserve its node, or nil.
func (l *Launch) Next() *Seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase != Reserving || l.stages[Planned] == 0 || l.stages[Pinned] > 0 {
		return nil
	}
	return l.Seats[len(l.Seats)-l.stages[Planned]]
}

// Advance moves a seat to a stage, and reports whether all seats have now reached it.
func (s *Seat) Advance(stage Stage) (all bool) {
	l := s.Launch
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stages[s.stage]--
	l.stages[stage]++
	s.stage = stage
	return !slices.ContainsFunc(l.stages[:stage], func(seats int) bool { return seats > 0 })
}

// Enter moves the launch to another phase. It returns the cause if the
// launch was aborted first.
func (l *Launch) Enter(phase Phase) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase == Aborted {
		return l.Err()
	}
	l.phase, l.since = phase, time.Now()
	if phase == Binding {
		close(l.opened)
	}
	return nil
}

// Abort ends the launch unless binding has begun, and reports whether this call ended it.
func (l *Launch) Abort(cause error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase >= Binding {
		return false
	}
	l.phase, l.since = Aborted, time.Now()
	l.abort(cause)
	return true
}

// Err returns the cause of the abort, or nil.
func (l *Launch) Err() error { return context.Cause(l.aborted) }

// Aborted returns a context that ends, with the cause, when the launch is aborted.
func (l *Launch) Aborted() context.Context { return l.aborted }

// AwaitBinding is the barrier. It returns nil once binding may begin.
func (l *Launch) AwaitBinding(ctx context.Context) error {
	select {
	case <-l.opened:
		return nil
	case <-l.aborted.Done():
		return l.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Over reports whether no member is on its way any more, and how many were bound.
func (l *Launch) Over() (over bool, bound int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.phase >= Binding && l.stages[Pinned]+l.stages[Reserved]+l.stages[Prepared] == 0, l.stages[Bound]
}

// In returns the pods of the seats that are in a stage.
func (l *Launch) In(stage Stage) []*v1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	var pods []*v1.Pod
	for _, s := range l.Seats {
		if s.stage == stage {
			pods = append(pods, s.Pod.Pod)
		}
	}
	return pods
}

// BindFailed records why the seat's binding is being retried.
func (s *Seat) BindFailed(err error) {
	s.Launch.mu.Lock()
	defer s.Launch.mu.Unlock()
	s.bindErr = err
}

// BindErr describes the first binding that is being retried, or returns nil.
func (l *Launch) BindErr() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.Seats {
		if s.stage == Prepared && s.bindErr != nil {
			return fmt.Errorf("the binding of pod %s to node %s fails and is being retried: %w", s.Pod.Pod.Name, s.Node(), s.bindErr)
		}
	}
	return nil
}
