package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"muster.dev/muster/test/cluster"
)

// api is a proxy between Muster and the API server, which injects faults.
type api struct {
	watches cluster.Watches
	fault   atomic.Pointer[cluster.Fault]
	// booting makes it forbid everything, as one does that has yet to read its roles.
	booting atomic.Bool
	// bindingSeen is sent on at a binding if awaitBinding is waiting. That binding is then refused.
	bindingSeen chan struct{}
}

// awaitBinding returns in the middle of a start, of which one binding has failed, or after a while.
func (a *api) awaitBinding() {
	select {
	case <-a.bindingSeen:
	case <-time.After(3 * time.Second):
	}
}

// serve injects the current fault. Requests for the lease always pass, so that only crashes change the leader.
func (a *api) serve(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	if someBindings(r) {
		select {
		case a.bindingSeen <- struct{}{}:
			cluster.Refuse(http.StatusInternalServerError)(w, r, apiServer)
			return
		default:
		}
	}
	switch fault := a.fault.Load(); {
	case strings.Contains(r.URL.Path, "/leases"):
		apiServer.ServeHTTP(w, r)
	case a.booting.Load():
		cluster.Refuse(http.StatusForbidden)(w, r, apiServer)
	case fault != nil && !cluster.IsWatch(r):
		(*fault)(w, r, apiServer)
	case watchedOnDemand.MatchString(r.URL.Path):
		apiServer.ServeHTTP(w, r)
	default:
		a.watches.Serve(w, r, apiServer)
	}
}

// watchedOnDemand matches what Muster watches only while a gang lacks pods. Such a watch need not come back after a fault.
var watchedOnDemand = regexp.MustCompile(`/(events|resourcequotas)$`)

// someBindings picks the second pod of most gangs. A Job adds a suffix to the index.
func someBindings(r *http.Request) bool { return secondPod.MatchString(r.URL.Path) }

var secondPod = regexp.MustCompile(`-\d+-1(-\w+)?/binding$`)

func (a *api) faults() []action {
	everyOther := func(*http.Request) bool { return rand.IntN(2) == 0 }
	return []action{
		{"429s", 2, a.injecting(everyOther, cluster.Refuse(http.StatusTooManyRequests))},
		{"500s", 2, a.injecting(everyOther, cluster.Refuse(http.StatusInternalServerError))},
		{"401s", 1, a.injecting(everyOther, cluster.Refuse(http.StatusUnauthorized))},
		{"403s, for watches too", 1, func(ctx context.Context, rng *rand.Rand) error {
			a.booting.Store(true)
			defer a.booting.Store(false)
			a.watches.Drop()
			sleep(ctx, faultDuration(rng)/4)
			return nil
		}},
		{"lost replies", 2, a.injecting(everyOther, cluster.LoseReply)},
		{"refused bindings", 3, a.injecting(someBindings, cluster.Refuse(http.StatusForbidden))},
		{"stalled watches", 1, a.stalling(a.watches.Resume)},
		{"dropped watches", 1, a.stalling(a.watches.Drop)},
		{"expired watches", 1, a.stalling(a.watches.Expire)},
		{"lost replies and stalled watches", 1, func(ctx context.Context, rng *rand.Rand) error {
			a.watches.Stall()
			defer a.watches.Resume()
			return a.injecting(everyOther, cluster.LoseReply)(ctx, rng)
		}},
	}
}

func (a *api) injecting(hits func(*http.Request) bool, fault cluster.Fault) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, rng *rand.Rand) error {
		a.fault.Store(new(cluster.Fault(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if hits(r) {
				fault(w, r, apiServer)
			} else {
				apiServer.ServeHTTP(w, r)
			}
		})))
		defer a.fault.Store(nil)
		sleep(ctx, faultDuration(rng))
		return nil
	}
}

func (a *api) stalling(end func()) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, rng *rand.Rand) error {
		a.watches.Stall()
		defer end()
		sleep(ctx, faultDuration(rng))
		return nil
	}
}

// faultDuration may be shorter or longer than each of Muster's timeouts.
func faultDuration(rng *rand.Rand) time.Duration {
	return 500*time.Millisecond + time.Duration(rng.Int64N(int64(6*time.Second)))
}
