package coordinator

import (
	"context"
	"sync"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
)

// Attempt is what the members of a plan share on their way to their nodes. It is safe for concurrent use.
type Attempt struct {
	// Tally is the count that the plan was made for.
	Tally gang.Tally
	// Seats are the assignments, in the order in which members must reserve their nodes.
	Seats   []*Assignment
	Planned time.Time
	// Bases are the objects that must still be current when binding begins.
	Bases []gang.ObjectRevision
	// Promise, unless zero, is when the members must have left the reservation that they go into.
	Promise time.Time
	// SharedDevices is held by a member while it writes to a claim that others write to.
	SharedDevices sync.Mutex

	// state belongs to the machine, and mu is the lock that guards that.
	state *attempt.Attempt
	mu    sync.Locker

	// These tell the members' goroutines what the machine has outcome.
	aborted     context.Context
	abort       context.CancelCauseFunc
	mayBind     chan struct{}
	retrying    context.Context
	stopRetries context.CancelFunc
}

// Assignment is one member's part in an attempt.
type Assignment struct {
	// Launch is that attempt.
	Launch *Attempt
	// Pod has its planned node's name set.
	Pod    *framework.PodInfo
	Claims claims.Use
	// State is a copy of the member's cycle state, set before it is Reserved.
	State fwk.CycleState
	// BeganPreBind belongs to the member's binding goroutine.
	BeganPreBind bool

	member *attempt.Member
}

func newAttempt(state *attempt.Attempt, mu sync.Locker) *Attempt {
	a := &Attempt{Tally: state.Tally, Planned: state.Began, state: state, mu: mu, mayBind: make(chan struct{})}
	a.aborted, a.abort = context.WithCancelCause(context.Background())
	a.retrying, a.stopRetries = context.WithCancel(context.Background())
	for _, member := range state.Members {
		a.Seats = append(a.Seats, &Assignment{Launch: a, member: member})
	}
	return a
}

// signalStage is called under the lock, once for each change of stage.
func (a *Attempt) signalStage() {
	switch a.state.Stage {
	case attempt.Binding:
		close(a.mayBind)
	case attempt.Aborted:
		a.abort(a.state.Err)
	}
}

// Node returns the name of the planned node.
func (a *Assignment) Node() string { return a.Pod.Pod.Spec.NodeName }

// Err returns the cause of the abort, or nil.
func (a *Attempt) Err() error { return context.Cause(a.aborted) }

// Aborted returns a context that ends, with the cause, when the attempt is aborted.
func (a *Attempt) Aborted() context.Context { return a.aborted }

// Retrying returns a context that ends when a binding that fails is not to be tried again.
func (a *Attempt) Retrying() context.Context { return a.retrying }

// AwaitBinding is the barrier. It returns nil once binding may begin.
func (a *Attempt) AwaitBinding(ctx context.Context) error {
	select {
	case <-a.mayBind:
		return nil
	case <-a.aborted.Done():
		return a.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
