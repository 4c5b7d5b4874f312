package contention

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"muster.dev/muster/pkg/gang"
)

// Reservations decides which gangs have a reservation.
type Reservations struct {
	// After is how long a gang waits before it may reserve, and again after its reservation has expired.
	After time.Duration
	// Patience is the progress timeout: how long a reservation lasts without gaining room, once the ends that it waits
	// for have passed. It doubles each time that a gang has run out of it. MaxPatience bounds both the wait for those ends, and the doubling.
	Patience, MaxPatience time.Duration
	// Limit is how many reservations there may be at once.
	Limit int

	open    map[gang.ID]*reservation
	expired map[gang.ID]expiries
	opened  int
}

// expiries is what is remembered of a gang whose reservation has expired.
type expiries struct {
	cooldownUntil time.Time
	patience      time.Duration
	lastProgress  time.Time
}

type reservation struct {
	rank gang.Rank
	// serial breaks ties of rank: the latest to open is the first to be displaced.
	serial int
	// leastLacking is the lowest Forecast.Lacking so far. Only a new low is progress, so that pods which
	// come and go in its room do not keep the reservation alive.
	leastLacking float64
	lastProgress time.Time
	// until is the last declared end that it waits for.
	until time.Time
}

// Due returns the time from which a gang of this rank may reserve.
func (rs *Reservations) Due(id gang.ID, rank gang.Rank) time.Time {
	if e, ok := rs.expired[id]; ok {
		return e.cooldownUntil
	}
	return rank.Created.Add(rs.After)
}

// Admits reports whether a gang may have a reservation now: it has one, or it is due and either the
// limit is not reached or it ranks before a gang that has one.
func (rs *Reservations) Admits(id gang.ID, rank gang.Rank, now time.Time) bool {
	if rs.open[id] != nil {
		return true
	}
	if now.Before(rs.Due(id, rank)) {
		return false
	}
	if len(rs.open) < rs.Limit {
		return true
	}
	return len(rs.open) > 0 && rank.Before(rs.open[rs.last()].rank)
}

// Record opens or renews the reservation of a gang for which Admits is true. It returns the gang that
// has lost its reservation to this one, if any.
func (rs *Reservations) Record(id gang.ID, rank gang.Rank, f Forecast, now time.Time) (displaced gang.ID, ok bool) {
	r := rs.open[id]
	if r == nil {
		ok = len(rs.open) >= rs.Limit
		if ok {
			displaced = rs.last()
			delete(rs.open, displaced)
		}
		if rs.open == nil {
			rs.open = map[gang.ID]*reservation{}
		}
		rs.opened++
		r = &reservation{serial: rs.opened, lastProgress: now, leastLacking: f.Lacking}
		rs.open[id] = r
	}
	if f.Lacking < r.leastLacking {
		r.lastProgress, r.leastLacking = now, f.Lacking
	}
	r.rank, r.until = rank, f.Until
	return displaced, ok
}

// Rerank asks anew for the rank of each gang that has a reservation, the earliest to open first.
func (rs *Reservations) Rerank(rank func(gang.ID) gang.Rank) {
	for _, id := range slices.SortedFunc(maps.Keys(rs.open), func(a, b gang.ID) int { return rs.open[a].serial - rs.open[b].serial }) {
		rs.open[id].rank = rank(id)
	}
}

// PatienceOf returns how long a gang's reservation lasts without gaining room.
func (rs *Reservations) PatienceOf(id gang.ID) time.Duration {
	return max(rs.expired[id].patience, rs.Patience)
}

// LingerFrom returns a time such that the pods which had started by then have outlasted the gang's last reservation, or zero.
func (rs *Reservations) LingerFrom(id gang.ID) time.Time { return rs.expired[id].lastProgress }

// Expiry returns when a gang's reservation ends unless it gains room, or false if it has none.
func (rs *Reservations) Expiry(id gang.ID) (time.Time, bool) {
	r := rs.open[id]
	if r == nil {
		return time.Time{}, false
	}
	return r.lastProgress.Add(min(max(r.until.Sub(r.lastProgress), 0), rs.MaxPatience) + rs.PatienceOf(id)), true
}

// Expire ends a gang's reservation if it has gained no room for too long, and reports whether it did.
func (rs *Reservations) Expire(id gang.ID, now time.Time) bool {
	if expiry, open := rs.Expiry(id); !open || now.Before(expiry) {
		return false
	}
	if rs.expired == nil {
		rs.expired = map[gang.ID]expiries{}
	}
	rs.expired[id] = expiries{now.Add(rs.After), min(2*rs.PatienceOf(id), rs.MaxPatience), rs.open[id].lastProgress}
	delete(rs.open, id)
	return true
}

// Forget drops all record of a gang that has started, is gone, or could not use any room.
func (rs *Reservations) Forget(id gang.ID) {
	delete(rs.open, id)
	delete(rs.expired, id)
}

// Knows reports whether there is anything to Forget.
func (rs *Reservations) Knows(id gang.ID) bool {
	_, expired := rs.expired[id]
	return expired || rs.open[id] != nil
}

// Len returns the number of reservations.
func (rs *Reservations) Len() int { return len(rs.open) }

func (r *reservation) before(other *reservation) bool {
	return cmp.Or(r.rank.Compare(other.rank), r.serial-other.serial) < 0
}

// last returns the gang that is the first to be displaced.
func (rs *Reservations) last() (last gang.ID) {
	var worst *reservation
	for id, r := range rs.open {
		if worst == nil || worst.before(r) {
			last, worst = id, r
		}
	}
	return last
}
