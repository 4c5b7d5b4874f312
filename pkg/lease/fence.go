// Package lease makes a change of leader safe. Leader election alone lets a
// deposed leader write until it notices, and a new one plan on a stale cache.
package lease

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrNotHeld is the error of a write that the Fence has stopped.
var ErrNotHeld = errors.New("this replica does not hold the lease")

// Fence is a lock that knows how long it is surely held, and stops writes after that.
type Fence struct {
	resourcelock.Interface
	term  time.Duration
	until atomic.Pointer[time.Time]
	// leaderTransitions is the lease's count of transitions when it was won. Only the elector's goroutine uses it.
	leaderTransitions *int
}

// NewFence wraps a lock. Writes pass for the length of the term after each renewal. The term
// must be shorter than the lease's duration, to leave time for requests that are on their way.
func NewFence(lock resourcelock.Interface, term time.Duration) *Fence {
	return &Fence{Interface: lock, term: term}
}

// Create implements resourcelock.Interface.
func (f *Fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(ctx, record, f.Interface.Create)
}

// Update implements resourcelock.Interface.
func (f *Fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(ctx, record, f.Interface.Update)
}

func (f *Fence) write(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if record.HolderIdentity != f.Identity() {
		f.until.Store(nil)
		return write(ctx, record)
	}
	// If another replica has led in between, this one's plans are stale. The elector would carry on with them.
	if f.leaderTransitions != nil && *f.leaderTransitions != record.LeaderTransitions {
		return ErrNotHeld
	}
	until := time.Now().Add(f.term)
	err := write(ctx, record)
	if err == nil {
		f.leaderTransitions = &record.LeaderTransitions
		f.until.Store(&until)
	}
	return err
}

// held asks the wall clock too, since the monotonic one stands still while a machine is suspended.
func (f *Fence) held() bool {
	until, now := f.until.Load(), time.Now()
	return until != nil && now.Before(*until) && now.Round(0).Before(*until)
}

// Guard is a transport.WrapperFunc that lets only reads pass while the lease is not held.
func (f *Fence) Guard(next http.RoundTripper) http.RoundTripper { return guard{f, next} }

type guard struct {
	fence *Fence
	next  http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || g.fence.held() {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // A RoundTripper must, and the body is in memory.
	}
	return nil, ErrNotHeld
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request.
func (g guard) WrappedRoundTripper() http.RoundTripper { return g.next }
