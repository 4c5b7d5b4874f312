package degraded

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// bindingSpan is how long after a member is lost its siblings of the same start may still be getting their nodes.
const bindingSpan = time.Minute

// Evidence is all that is known of a gang.
type Evidence struct {
	contention.PartialGang
	// Earlier, unless zero, is what was found when the gang fell short.
	Earlier Record
	Losses  []Loss
	// Driver is zero unless the gang's declaration names one.
	Driver Driver
}

// IsShort reports whether a gang has members bound, but is known to lack its minimum.
func IsShort(t gang.Tally) bool {
	// A gang whose owner is gone, or whose keys are wrong, is not counted, and so has no groups.
	return t.Placed > 0 && !t.HasMinimum && len(t.Groups) > 0
}

// Diagnose returns zero unless something shows that the gang is short, or lacks its driver, against its user's will.
func Diagnose(e Evidence) Record { return cmp.Or(diagnoseMembers(e), diagnoseDriver(e)) }

func diagnoseMembers(e Evidence) Record {
	if !IsShort(e.Tally) {
		return Record{}
	}
	var lastBinding, newestPlaced, newestPending time.Time
	for _, m := range e.Members {
		switch m.State {
		case gang.Placed:
			lastBinding, newestPlaced = latest(lastBinding, m.Bound), latest(newestPlaced, m.Created)
		case gang.Pending:
			newestPending = latest(newestPending, m.Created)
		}
	}
	// An owner deletes pods when it shrinks or ends.
	intended := e.OwnersAreContent() || slices.ContainsFunc(e.Members, func(m contention.Member) bool { return m.Declaration.Tenure.Finishing })
	applies := func(cause Cause, at time.Time) bool {
		replaced := newestPlaced.After(at) || lastBinding.After(at.Add(bindingSpan))
		return !replaced && (cause != Deleted || !intended)
	}
	losses := slices.DeleteFunc(slices.Clone(e.Losses), func(l Loss) bool { return !applies(l.Cause, l.At) })

	switch earlier := e.Earlier; {
	case earlier.Cause == StartStopped, !earlier.IsZero() && applies(earlier.Cause, earlier.Since):
		return earlier
	case len(losses) > 0:
		return recordOf(losses)
	case intended:
		return Record{}
	case e.StartStopped():
		return Record{Cause: StartStopped, Text: "its start stopped before all its pods were bound", Since: lastBinding}
	case e.ShowsLoss():
		if newestPending.Before(lastBinding) {
			newestPending = time.Time{} // It is no replacement.
		}
		return Record{Cause: Lost, Text: "it lost a pod, which is gone and does not show why", Since: newestPending}
	}
	return Record{}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// recordOf names the first loss. A deletion comes after any other, since owners delete the siblings of a pod that has failed.
func recordOf(losses []Loss) Record {
	order := func(l Loss) int {
		if l.Cause == Deleted {
			return 1
		}
		return 0
	}
	first := slices.MinFunc(losses, func(a, b Loss) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), a.At.Compare(b.At), cmp.Compare(a.Text, b.Text))
	})
	r := Record{Cause: first.Cause, Text: first.Text, Since: first.At}
	if others := len(losses) - 1; others > 0 {
		r.Text += fmt.Sprintf(", and the gang lost %s", gang.Quantify(others, "more pod"))
	}
	return r
}
