package contention

import (
	"time"

	"muster.dev/muster/pkg/gang"
)

// Purpose is what room is held for.
type Purpose string

// The purposes of a hold.
const (
	// Start is the room of a plan in flight, which is no one's but the planned member's.
	Start Purpose = "start"
	// Executors is the room of the pods that a driver will make.
	Executors Purpose = "executors"
	// Replacement is the room of a member that a running gang has lost.
	Replacement Purpose = "replacement"
	// Preemption is the room that victims are leaving.
	Preemption Purpose = "preemption"
	// Reservation is the room that is saved for a gang that has waited long.
	Reservation Purpose = "reservation"
)

// Purposes lists every purpose.
var Purposes = []Purpose{Start, Executors, Replacement, Preemption, Reservation}

// Claim is the terms on which room is held.
type Claim struct {
	Purpose Purpose
	Gang    gang.ID
	Rank    gang.Rank
	// Until is as in a Forecast, and SparesQueued lets in what a queue has admitted. They apply to a Reservation.
	Until        time.Time
	SparesQueued bool
}

// Seeker is a gang, or a pod by itself, that looks for room.
type Seeker struct {
	Gang gang.ID
	Rank gang.Rank
	// Ends is when it would end if it started now, or zero if it does not say.
	Ends time.Time
	// Queued is set when a queue such as Kueue has admitted it.
	Queued bool
}

// Bars reports whether the seeker must leave the claim's room free.
func (c *Claim) Bars(s Seeker) bool {
	switch {
	case s.Gang == c.Gang && c.Purpose != Start:
		return false
	case c.Purpose != Reservation:
		return s.Rank.Priority <= c.Rank.Priority
	}
	backfills := !s.Ends.IsZero() && !s.Ends.After(c.Until)
	return !s.Rank.Before(c.Rank) && !backfills && (!s.Queued || !c.SparesQueued)
}

// Backfills reports whether the seeker may use the claim's room only because it will end in time.
func (c *Claim) Backfills(s Seeker) bool {
	endless := s
	endless.Ends = time.Time{}
	return !c.Bars(s) && c.Bars(endless)
}
