package gang

import (
	"cmp"
	"time"
)

// RankClass orders pods of equal priority.
type RankClass int

const (
	// PartlyPlaced gangs waste the room that they have until they get the rest. So does a first pod while its Expected pods wait.
	PartlyPlaced RankClass = iota - 1
	// Unplaced is the class of a new gang, and of a pod without a gang.
	Unplaced
	// Surplus members belong to a gang that already has its minimum.
	Surplus
)

// Rank is a place in the scheduling queue.
type Rank struct {
	Priority int32
	// Standing orders ranks of equal priority.
	Standing RankClass
	// Share is, under fair sharing, how many namespaces use less of their share than the gang's does.
	Share int
	// Size is the accelerator time that the gang asks for, in seconds. It is zero for one that is served by age.
	Size float64
	// Created comes from the API, which counts in whole seconds.
	Created time.Time
	// Seen orders those that were created in the same second.
	Seen time.Time
}

// Rank returns the place of a gang that was first seen at the given time.
func (t Tally) Rank(seen time.Time) Rank {
	r := Rank{Priority: t.Priority, Created: t.Since, Seen: seen}
	switch {
	case t.HasMinimum:
		r.Standing = Surplus
	case t.Placed > 0 || t.Declaration.Set != "":
		r.Standing = PartlyPlaced
	}
	return r
}

// Before reports whether r is served before other.
func (r Rank) Before(other Rank) bool { return r.Compare(other) < 0 }

// Compare is negative if r is served before other.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(
		cmp.Compare(other.Priority, r.Priority),
		cmp.Compare(r.Standing, other.Standing),
		cmp.Compare(r.Share, other.Share),
		cmp.Compare(r.Size, other.Size),
		r.Created.Compare(other.Created),
		r.Seen.Compare(other.Seen),
	)
}
