package arbiter

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/status"
)

// mayReserve reports whether it is a claimant's turn to have a reservation.
func (a *Arbiter) mayReserve(c Claimant) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	args := a.Args.Reservation
	return !c.Plain && args.Mode != config.Disabled && (!c.Queued || args.IncludeKueue) && a.book.Admits(c.Gang, c.Rank, time.Now())
}

// reserve makes or moves a gang's reservation. It is made anew whenever room is
// freed, so that the gang takes what does end first, whatever was expected to.
func (a *Arbiter) reserve(ctx context.Context, s *suit, c Claimant) (note string, err error) {
	a.mu.Lock()
	c.lesser = c.lesser && s.round == nil
	a.mu.Unlock()
	room, err := a.soonest(ctx, c)
	if err != nil {
		return "", err
	}
	return a.record(s, c, room.Plan, room.Forecast), nil
}

// soonest finds the room that is likely to be free first.
func (a *Arbiter) soonest(ctx context.Context, c Claimant) (room Room, err error) {
	nodes, err := a.Planner.Nodes(c.Request)
	if err != nil {
		return Room{}, err
	}
	// The gang may end in time to use another's reservation now, but not once it has waited for its own.
	c.Ends = time.Time{}
	// A gang that ends pod by pod has room held for replacements meanwhile, which must not cost the reservation.
	c.Held = slices.DeleteFunc(a.Holds.Barring(c.Seeker), func(h holds.Hold) bool { return h.Purpose == contention.Replacement })
	// What the gang may evict is as good as gone, once the rest is.
	tenants := slices.DeleteFunc(a.census(c, nodes, func(*v1.Pod) bool { return true }), func(t *tenant) bool {
		t.leaving = t.leaving || a.enabled() && a.mayEvict(c, t)
		endless := t.Spec.RestartPolicy == v1.RestartPolicyAlways && t.ends().IsZero()
		return t.stuck || !t.leaving && endless || t.Crew != nil && t.Crew.ID == c.Gang && !t.leaving
	})

	describe := func(t *tenant, o *contention.Occupant) { o.Ends = t.ends() }
	err = a.hear(ctx, c, tenants, describe, func(h *hearing) {
		if f, found := contention.Reserve(h.Vacancy, h.Contest); found {
			room = Room{Plan: h.Plan, Forecast: f}
		}
	})
	return room, err
}

func (a *Arbiter) record(s *suit, c Claimant, plan []*framework.PodInfo, f contention.Forecast) (note string) {
	a.mu.Lock()
	defer a.unlock()
	now, args := time.Now(), a.Args.Reservation
	switch {
	case !a.current(s) || !a.book.Admits(s.id, c.Rank, now):
		return ""
	case plan == nil:
		a.book.Forget(s.id)
		a.release(s, contention.Reservation)
		return ""
	}
	_, renewed := a.book.Expiry(s.id)
	if id, displaced := a.book.Record(s.id, c.Rank, f, now); displaced {
		a.release(a.suits[id], contention.Reservation)
		a.wake(a.suits[id])
	}
	if !renewed {
		reason, verb := status.ReasonReserved, "reserves"
		if args.Mode == config.Report {
			reason, verb = status.ReasonWouldReserve, "would reserve"
		}
		a.Herald.Announce(s.id, s.pod, v1.EventTypeNormal, reason, fmt.Sprintf("Gang %s has waited %s, and %s room for %s, in which %s yet to end.",
			s.id, now.Sub(c.Rank.Created).Truncate(time.Second), verb, gang.Quantify(len(plan), "pod"), have(f.Awaited)))
	}
	if args.Mode == config.Report {
		return ""
	}
	a.hold(s, plan, &contention.Claim{Purpose: contention.Reservation, Gang: s.id, Rank: c.Rank, Until: f.Until, SparesQueued: !args.IncludeKueue})
	return reservedNote
}

func have(pods int) string {
	if pods == 1 {
		return "1 pod has"
	}
	return fmt.Sprintf("%d pods have", pods)
}

// letGo ends a reservation whose patience has run out.
func (a *Arbiter) letGo(s *suit) {
	a.release(s, contention.Reservation)
	if args := a.Args.Reservation; args.Mode == config.Enabled {
		a.Herald.Announce(s.id, s.pod, v1.EventTypeNormal, status.ReasonReservationReleased,
			fmt.Sprintf("Gang %s has gained no room for %s. It lets go of its reservation, and reserves again in %s.", s.id, args.Patience, args.After))
	}
}
