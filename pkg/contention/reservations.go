package contention

import (
	"time"

	"muster.dev/muster/pkg/gang"
)

// Reservations decides which gangs have a reservation.
type Reservations struct {
	// After is how long a gang waits before it may reserve, and again after its reservation has expired.
	After time.Duration
	// Patience is the progress timeout: how long a reservation lasts without gaining room.
	Patience time.Duration
	// Limit is how many reservations there may be at once.
	Limit int

	open          map[gang.ID]*reservation
	cooldownUntil map[gang.ID]time.Time
	opened        int
}

type reservation struct {
	rank gang.Rank
	// serial breaks ties of rank: the latest to open is the first to be displaced.
	serial int
	// leastLacking is the lowest Forecast.Lacking so far. Only a new low is progress, so that pods which
	// come and go in its room do not keep the reservation alive.
	leastLacking float64
	lastProgress time.Time
}

// Due returns the time from which a gang of this rank may reserve.
func (rs *Reservations) Due(id gang.ID, rank gang.Rank) time.Time {
	if until, ok := rs.cooldownUntil[id]; ok {
		return until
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
	r.rank = rank
	return displaced, ok
}

// Expiry returns when a gang's reservation ends unless it gains room, or false if it has none.
func (rs *Reservations) Expiry(id gang.ID) (time.Time, bool) {
	if r := rs.open[id]; r != nil {
		return r.lastProgress.Add(rs.Patience), true
	}
	return time.Time{}, false
}

// Expire ends a gang's reservation if it has gained no room for too long, and reports whether it did.
func (rs *Reservations) Expire(id gang.ID, now time.Time) bool {
	if expiry, open := rs.Expiry(id); !open || now.Before(expiry) {
		return false
	}
	if rs.cooldownUntil == nil {
		rs.cooldownUntil = map[gang.ID]time.Time{}
	}
	delete(rs.open, id)
	rs.cooldownUntil[id] = now.Add(rs.After)
	return true
}

// Forget drops all record of a gang that has started, is gone, or could not use any room.
func (rs *Reservations) Forget(id gang.ID) {
	delete(rs.open, id)
	delete(rs.cooldownUntil, id)
}

// Len returns the number of reservations.
func (rs *Reservations) Len() int { return len(rs.open) }

func (r *reservation) before(other *reservation) bool {
	tied := !r.rank.Before(other.rank) && !other.rank.Before(r.rank)
	if tied {
		return r.serial < other.serial
	}
	return r.rank.Before(other.rank)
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
