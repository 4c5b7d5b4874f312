package lifecycle

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A reservation is chosen again at each failed plan, so that the gang takes the
// room that does become free first, whichever was expected to.

// maxPatience bounds how long a reservation lasts without gaining room, however often it has expired.
const maxPatience = 7 * 24 * time.Hour

func (m *Machine) mayEverReserve(r *roomRequest) bool {
	args := m.args.Reservation
	return args.Mode != config.Disabled && (!r.Queued || args.IncludeKueue) && !r.tally.HasMinimum
}

// mayReserve is for a gang that is searching.
func (m *Machine) mayReserve(g *gangState) bool {
	return m.mayEverReserve(g.room.request) && m.reservations.Admits(g.id, g.room.request.Rank, m.now)
}

func (m *Machine) seekReservation(g *gangState) {
	if m.mayReserve(g) {
		m.emit(FindReservation{m.searchRequest(g)})
	} else {
		m.endSearch(g, nil)
	}
}

func (e ReservationFound) apply(m *Machine) {
	m.withSearch(e.Gang, e.Err, func(g *gangState) {
		switch {
		case !m.mayReserve(g):
		case e.Plan == nil:
			g.room.foundNoReservation = true
			m.endReservation(g)
		default:
			m.reserve(g, e.Reservation)
		}
		m.endSearch(g, nil)
	})
}

func (m *Machine) reserve(g *gangState, found preemption.Reservation) {
	rank, reportOnly := g.room.request.Rank, m.args.Reservation.Mode == config.Report
	_, renewed := m.reservations.Expiry(g.id)
	if id, displaced := m.reservations.Record(g.id, rank, found.Forecast, m.now); displaced {
		m.with(id, func(other *gangState) {
			other.room.reservation = nil
			m.replan(other)
		})
	}
	if !reportOnly {
		g.room.reservation = &found
	}
	if renewed {
		return
	}
	reason, verb := ReasonReserved, "reserves"
	if reportOnly {
		reason, verb = ReasonWouldReserve, "would reserve"
	}
	awaited := gang.Quantify(found.Awaited, "pod") + " have"
	if found.Awaited == 1 {
		awaited = "1 pod has"
	}
	m.announceReservation(g, reason, fmt.Sprintf("%s has waited %s, and %s room for %s, in which %s yet to end.",
		g.title(), m.now.Sub(rank.Created).Truncate(time.Second), verb, gang.Quantify(len(found.Plan), "pod"), awaited))
}

func (m *Machine) announceReservation(g *gangState, reason, message string) {
	m.emit(Announce{Gang: g.id, Member: g.room.member, Type: v1.EventTypeNormal, Reason: reason, Message: message})
}

// syncReservation ends a reservation that gains no room, and has the gang planned again when it may make one.
func (m *Machine) syncReservation(g *gangState) {
	r, args := &g.room, m.args.Reservation
	if expiry, open := m.reservations.Expiry(g.id); open && !m.waitUntil(g, expiry) {
		patience := m.reservations.PatienceOf(g.id)
		m.reservations.Expire(g.id, m.now)
		r.reservation, r.reserveAt = nil, m.reservations.Due(g.id, g.rank)
		if args.Mode == config.Enabled {
			m.announceReservation(g, ReasonReservationReleased,
				fmt.Sprintf("%s has gained no room for %s. It lets go of its reservation, and reserves again in %s.", g.title(), patience, args.After))
			m.replan(g)
		}
	}
	if !r.reserveAt.IsZero() && !m.waitUntil(g, r.reserveAt) {
		r.reserveAt = time.Time{}
		if m.reservations.Admits(g.id, g.rank, m.now) {
			m.replan(g)
		}
	}
}

func (m *Machine) endReservation(g *gangState) {
	if r := g.room.reservation; r != nil {
		g.freed = r.Plan[0] // Its holds may have ended earlier, but only now can another gang reserve instead.
	}
	g.room.reservation = nil
	m.reservations.Forget(g.id)
}

// reservationHolds are set aside during an attempt, which holds the room that the gang is taking.
func (m *Machine) reservationHolds(g *gangState) contention.HoldSet {
	r := g.room.reservation
	if r == nil || g.start.attempt != nil || g.room.suspended {
		return contention.HoldSet{}
	}
	held := g.hold(contention.Reservation, r.Plan)
	held.Terms.Until, held.Terms.Ends, held.Terms.SparesQueued = r.Until, r.Ends, !m.args.Reservation.IncludeKueue
	return held
}

// Reservations returns the number of gangs that have one, or would in the Report mode.
func (m *Machine) Reservations() int { return m.reservations.Len() }

// MayReserve reports whether a gang has waited long enough, and is far enough ahead in the queue, to have a reservation.
func (m *Machine) MayReserve(id gang.ID, now time.Time) bool {
	g := m.gangs[id]
	return g != nil && m.MayReserveAt(id, g.rank, now)
}

// MayReserveAt is like MayReserve for a plain pod, whose rank the machine may not know.
func (m *Machine) MayReserveAt(id gang.ID, rank gang.Rank, now time.Time) bool {
	return m.reservations.Admits(id, rank, now)
}
