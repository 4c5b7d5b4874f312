package degraded

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Driver is what is known of the gang that has started before another, such as a leader before its workers.
type Driver struct {
	// Tally and Members are zero if it has no pod left.
	Tally   gang.Tally
	Members []gang.Member
	Losses  []Loss
}

// LacksDriver reports whether a gang has members bound, but the driver that it needs is not running.
func LacksDriver(t, driver gang.Tally) bool {
	counted := t.Placed > 0 && len(t.Groups) > 0
	return counted && t.Declaration.Driver != gang.ID{} && (driver.Placed == 0 || IsShort(driver))
}

// diagnoseDriver needs a sign of a loss: a driver that has finished, or has no gang, is not running either.
func diagnoseDriver(e Evidence) Record {
	in := func(state gang.State) func(gang.Member) bool {
		return func(m gang.Member) bool { return m.State == state }
	}
	finishing := func(m contention.Member) bool { return m.Declaration.Tenure.Finishing }
	if !LacksDriver(e.Tally, e.Driver.Tally) || slices.ContainsFunc(e.Members, finishing) || slices.ContainsFunc(e.Driver.Members, in(gang.Succeeded)) {
		return Record{}
	}
	var oldest time.Time
	for _, m := range e.Members {
		if m.State == gang.Placed && (oldest.IsZero() || m.Created.Before(oldest)) {
			oldest = m.Created
		}
	}
	// These members were made by a driver that came after any earlier loss.
	losses := slices.DeleteFunc(slices.Clone(e.Driver.Losses), func(l Loss) bool { return l.At.Before(oldest) })
	switch {
	case !e.Earlier.IsZero():
		return e.Earlier
	case len(losses) > 0:
		return recordOf(losses)
	case slices.ContainsFunc(e.Driver.Members, in(gang.Pending)):
		return Record{Cause: Lost, Text: "it lost a pod that had started before the others, which is gone and does not show why", Since: e.Driver.Tally.Since}
	}
	return Record{}
}
