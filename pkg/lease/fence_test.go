package lease

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lock is a lease, and the API server behind it.
type lock struct {
	resourcelock.Interface
	delay       time.Duration
	err         error
	transitions int
}

func (*lock) Identity() string { return "me" }

func (l *lock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(l.delay)
	return l.err
}

func (*lock) RoundTrip(*http.Request) (*http.Response, error) { return nil, errReached }

var errReached = errors.New("the request has reached the server")

func TestFence(t *testing.T) {
	type step = func(l *lock, update func(holder string))
	renew := func(_ *lock, update func(string)) { update("me") }
	release := func(_ *lock, update func(string)) { update("") }
	pass := func(*lock, func(string)) { time.Sleep(6 * time.Second) }
	slow := func(l *lock, _ func(string)) { l.delay = 6 * time.Second }
	anotherLeads := func(l *lock, _ func(string)) { l.transitions += 2 }
	lose := func(l *lock, _ func(string)) { l.err = errors.New("conflict") }

	for name, test := range map[string]struct {
		steps []step
		want  error
	}{
		"a standby":                       {nil, ErrNotHeld},
		"a leader":                        {[]step{renew, pass}, errReached},
		"one that renews":                 {[]step{renew, pass, renew, pass}, errReached},
		"one that slept":                  {[]step{renew, pass, pass}, ErrNotHeld},
		"one that fails to renew":         {[]step{renew, pass, lose, renew, pass}, ErrNotHeld},
		"one that wins it back":           {[]step{renew, pass, pass, anotherLeads, renew}, ErrNotHeld},
		"one whose renewal was slow":      {[]step{slow, renew, pass}, ErrNotHeld},
		"one that has given the lease up": {[]step{renew, release}, ErrNotHeld},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := &lock{}
			fence := NewFence(l, 10*time.Second)
			for _, step := range test.steps {
				step(l, func(holder string) {
					_ = fence.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder, LeaderTransitions: l.transitions})
				})
			}
			for method, want := range map[string]error{http.MethodGet: errReached, http.MethodPost: test.want, http.MethodDelete: test.want} {
				//nolint:bodyclose // There is never a response.
				if _, err := fence.Guard(l).RoundTrip(httptest.NewRequest(method, "/", http.NoBody)); !errors.Is(err, want) {
					t.Errorf("%s: %s gave %q, want %q", name, method, err, want)
				}
			}
		})
	}
}
