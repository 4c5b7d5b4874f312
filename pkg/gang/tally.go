package gang

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Tally is a gang's members counted against its minimum.
type Tally struct {
	// Declaration is that of the member that speaks for the gang.
	Declaration Declaration
	// Placed is the number of members that have a node.
	Placed int
	// Need is the number of pending members that must start together. At zero
	// the gang has its minimum, and further members start one by one.
	Need     int
	Priority int32
	// Since is when the oldest pending member was created.
	Since time.Time
	// Wait, unless zero, says why it is no use to look for room.
	Wait Wait
}

// Count tallies a gang. Messages name the first member that they apply to, so
// callers keep the order of members stable.
func Count(members []Member) Tally {
	states := map[State]int{}
	t := Tally{Priority: math.MinInt32}
	for i := range members {
		m := &members[i]
		states[m.State]++
		if m.live() {
			t.Priority = max(t.Priority, m.Priority)
		}
		if m.State == Pending && (t.Since.IsZero() || m.Created.Before(t.Since)) {
			t.Since = m.Created
		}
	}
	t.Placed = states[Placed]

	// Only those that still wait have a say, so that a correction does not have
	// to reach pods that already run.
	voice := Placed
	if states[Pending] > 0 {
		voice = Pending
	}
	t.Declaration, t.Wait = agree(members, voice)
	if p := t.Declaration.Priority; p.Set {
		t.Priority = p.Value
	}
	if !t.Wait.IsZero() {
		return t
	}

	owners := sumHeadcounts(members)
	minimum := int(t.Declaration.Min)
	if t.Declaration.Min == All {
		minimum = owners.Full
	}
	required := minimum - succeededInThisRun(members)
	if owners.Full >= minimum {
		// The owners could once fill the gang; what they leave out now is work done.
		required = min(required, owners.Now)
	}
	t.Need = max(required-t.Placed, 0)
	if states[Pending] < t.Need {
		t.Wait = missing(states, required, owners)
	}
	return t
}

// agree returns the declaration shared by the members in the given state.
func agree(members []Member, voice State) (Declaration, Wait) {
	var speaker *Member
	for i := range members {
		m := &members[i]
		if m.State != voice {
			continue
		}
		switch d := m.Declaration; {
		case !d.Problem.IsZero():
			return d, d.Problem
		case speaker == nil || speaker.Declaration.Min == Unstated:
			speaker = m
		case d.Min != Unstated && d.Min != speaker.Declaration.Min:
			return d, Waitf(InvalidValue, "%s is %s on pod %s but %s on pod %s; all members must give the same value",
				KeyMinCount, speaker.Declaration.Min, speaker.Name, d.Min, m.Name)
		}
	}
	if speaker == nil {
		return Declaration{}, Waitf(MembersMissing, "none of its pods can be scheduled")
	}
	d := speaker.Declaration
	if d.Min == Unstated {
		return d, Waitf(InvalidValue, "%s is not set; set it to the number of pods that must start together", KeyMinCount)
	}
	return d, Wait{}
}

// sumHeadcounts adds up the owners of the live members. A member without a
// headcount is as much a part of the gang, and stands for itself.
func sumHeadcounts(members []Member) Headcount {
	var sum Headcount
	seen := map[types.UID]bool{}
	unowned := 0
	for i := range members {
		switch h := members[i].Declaration.Headcount; {
		case !members[i].live() || seen[h.Owner]:
		case h.Owner == "":
			unowned++
		default:
			seen[h.Owner] = true
			sum.Full += h.Full
			sum.Now += h.Now
		}
	}
	if len(seen) > 0 {
		sum.Full += unowned
		sum.Now += unowned
	}
	return sum
}

// succeededInThisRun counts the succeeded members whose lives overlap with that
// of a placed member, directly or through each other. With nothing placed the
// run is over, and none counts.
func succeededInThisRun(members []Member) int {
	var began time.Time
	var running bool
	var succeeded []*Member
	for i := range members {
		switch m := &members[i]; {
		case m.State == Succeeded:
			succeeded = append(succeeded, m)
		case m.State == Placed && (!running || m.Created.Before(began)):
			began, running = m.Created, true
		}
	}
	if !running {
		return 0
	}
	slices.SortFunc(succeeded, func(a, b *Member) int { return b.Finished.Compare(a.Finished) })
	count := 0
	for _, m := range succeeded {
		if m.Finished.IsZero() || !m.Finished.Before(began) {
			count++
			if m.Created.Before(began) {
				began = m.Created
			}
		}
	}
	return count
}

func missing(states map[State]int, required int, owners Headcount) Wait {
	have := states[Placed] + states[Pending]
	var notes []string
	note := func(n int, what string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf("%d %s", n, what))
		}
	}
	note(states[Gated], "with a scheduling gate")
	note(states[Foreign], "with another schedulerName")
	note(states[Terminating], "terminating")
	note(states[Succeeded], "finished")

	cause := fmt.Sprintf("only %d of %d pods exist", have, required)
	if len(notes) > 0 {
		cause += ", besides " + strings.Join(notes, " and ")
	}
	if owners.Full > 0 && owners.Full < required {
		cause += fmt.Sprintf("; their owners run at most %d at once", owners.Full)
	}
	return Wait{Reason: MembersMissing, Cause: cause}
}
