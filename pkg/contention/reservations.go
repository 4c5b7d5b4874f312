package contention

import (
	"time"

	"muster.dev/muster/pkg/gang"
)

// Reservations decides which gangs have a reservation.
type Reservations struct {
	// After is how long a gang waits before it reserves, and how long it stays away once it has let go.
	After time.Duration
	// Patience is how long a reservation lasts without gaining room.
	Patience time.Duration
	// Limit is how many there may be.
	Limit int

	open    map[gang.ID]*reservation
	resting map[gang.ID]time.Time
	opened  int
}

type reservation struct {
	rank gang.Rank
	// serial tells apart those of equal rank: the latest to open is the first to go.
	serial int
	// lacking is the least that it has lacked, so that pods which pass through its room do not renew it.
	lacking float64
	gained  time.Time
}

// Due returns the time from which a gang of this rank may reserve.
func (b *Reservations) Due(id gang.ID, rank gang.Rank) time.Time {
	if rested, ok := b.resting[id]; ok {
		return rested
	}
	return rank.Created.Add(b.After)
}

// Admits reports whether a gang may have a reservation now: there is a place
// for it, or it comes before a gang that has one.
func (b *Reservations) Admits(id gang.ID, rank gang.Rank, now time.Time) bool {
	if b.open[id] != nil {
		return true
	}
	return !now.Before(b.Due(id, rank)) && (len(b.open) < b.Limit || len(b.open) > 0 && rank.Before(b.open[b.last()].rank))
}

// Record opens or renews the reservation of a gang that the book admits. It
// returns the gang whose place that has taken, if any.
func (b *Reservations) Record(id gang.ID, rank gang.Rank, f Forecast, now time.Time) (displaced gang.ID, ok bool) {
	r := b.open[id]
	if r == nil {
		ok = len(b.open) >= b.Limit
		if ok {
			displaced = b.last()
			delete(b.open, displaced)
		}
		if b.open == nil {
			b.open = map[gang.ID]*reservation{}
		}
		b.opened++
		r = &reservation{serial: b.opened, gained: now, lacking: f.Lacking}
		b.open[id] = r
	}
	if f.Lacking < r.lacking {
		r.gained, r.lacking = now, f.Lacking
	}
	r.rank = rank
	return displaced, ok
}

// Expiry returns when a gang's reservation lets go unless it gains room, or false if it has none.
func (b *Reservations) Expiry(id gang.ID) (time.Time, bool) {
	if r := b.open[id]; r != nil {
		return r.gained.Add(b.Patience), true
	}
	return time.Time{}, false
}

// Expire ends a gang's reservation if its patience has run out, and reports whether it did.
func (b *Reservations) Expire(id gang.ID, now time.Time) bool {
	if expiry, open := b.Expiry(id); !open || now.Before(expiry) {
		return false
	}
	if b.resting == nil {
		b.resting = map[gang.ID]time.Time{}
	}
	delete(b.open, id)
	b.resting[id] = now.Add(b.After)
	return true
}

// Forget is for a gang that has started, is gone, or could not use any room.
func (b *Reservations) Forget(id gang.ID) {
	delete(b.open, id)
	delete(b.resting, id)
}

// Len returns the number of reservations.
func (b *Reservations) Len() int { return len(b.open) }

func (b *Reservations) last() (last gang.ID) {
	var worst *reservation
	for id, r := range b.open {
		if worst == nil || worst.rank.Before(r.rank) || !r.rank.Before(worst.rank) && r.serial > worst.serial {
			last, worst = id, r
		}
	}
	return last
}
