package contention

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// maxDoublings bounds the delay between two repairs of a gang, which doubles each time.
const maxDoublings = 4

// PartialGang is a gang that may be stuck with only some members bound.
type PartialGang struct {
	Tally   gang.Tally
	Members []Member
	History
}

// Member is a pod of a PartialGang.
type Member struct {
	gang.Member
	// Controlled is set when the pod has a controller that replaces pods, and Ours when it asks for Muster.
	Controlled, Ours bool
}

// History is what this process has seen of a gang's present run. A restart
// loses it, and then only the API's evidence counts.
type History struct {
	// Ran is set once the gang has had its minimum. Lost, unless zero, is when the loss of a member took
	// it below that.
	Ran  bool
	Lost time.Time
	// Cut is set, instead of Ran, while its start is known to be incomplete: some members were bound, but too few.
	Cut bool
	// Rounds is how often the gang has been evicted for repair, most recently at LastRound.
	Rounds    int
	LastRound time.Time
}

// RepairDecision says that a gang's bound members are of no use as they are, and are to be evicted.
type RepairDecision struct {
	// Due is when they are to be evicted.
	Due time.Time
	// Cause says why. Obstacle, unless empty, says why they must not be evicted after all.
	Cause, Obstacle string
	// Cut is set if the cause is an incomplete start.
	Cut bool
}

// DecideRepair reports whether a gang needs repair. Where its history is unclear, it is taken to have run.
func DecideRepair(p PartialGang, after time.Duration) (_ RepairDecision, stuck bool) {
	t := p.Tally
	partlyBound := t.Placed > 0 && !t.HasMinimum
	if !partlyBound || t.Goal == nil || slices.ContainsFunc(p.Members, finishing) {
		return RepairDecision{}, false
	}
	placed, pending := p.in(gang.Placed), p.in(gang.Pending)
	if len(pending) == 0 {
		return RepairDecision{}, false
	}
	first := slices.MinFunc(placed, func(a, b Member) int { return a.Bound.Compare(b.Bound) }).Bound

	incompleteStart := p.Cut || !p.Ran && p.showsIncompleteStart(first)
	lostMember := !p.Lost.IsZero() || slices.ContainsFunc(pending, replaces(placed))

	var d RepairDecision
	var shortSince time.Time
	switch size := fmt.Sprintf("%d of its %d pods", t.Placed, t.Placed+t.Need); {
	case incompleteStart:
		d.Cause, d.Cut, shortSince = "its start stopped at "+size, true, first
	case t.Declaration.DeclaredInseparable && lostMember:
		// The wait counts from the newest pending pod, or from the loss if that is later. A pod from before
		// the first binding is a surplus member, not a replacement.
		shortSince = slices.MaxFunc(pending, func(a, b Member) int { return a.Created.Compare(b.Created) }).Created
		if shortSince.Before(first) {
			return RepairDecision{}, false
		}
		if p.Lost.After(shortSince) {
			shortSince = p.Lost
		}
		d.Cause = "it is down to " + size + `, and its disruption is "all"`
	default:
		return RepairDecision{}, false
	}
	d.Due, d.Obstacle = shortSince.Add(after), obstacle(placed)
	if p.Rounds > 0 {
		if next := p.LastRound.Add(after << min(p.Rounds, maxDoublings)); next.After(d.Due) {
			d.Due = next
		}
	}
	return d, true
}

func (p PartialGang) in(state gang.State) []Member {
	return slices.DeleteFunc(slices.Clone(p.Members), func(m Member) bool { return m.State != state })
}

// showsIncompleteStart reports whether the pods alone prove that the gang has never had its minimum.
// That takes a pending pod that already existed at the first binding. If the gang has more pods than
// its minimum, it may have run without that pod, so it must also never have lost one.
//
// Times are in whole seconds, so a pod from the second of the first binding counts as original. It
// might be a replacement, but a gang that loses a pod so soon has not run either.
func (p PartialGang) showsIncompleteStart(firstBinding time.Time) bool {
	originalPending, allOriginal := false, true
	// replicas is how many pods each owner keeps. A pod without an owner counts as its own.
	replicas := map[types.UID]int{}
	for _, m := range p.Members {
		d, original := m.Declaration, !m.Created.After(firstBinding)
		originalPending = originalPending || original && m.State == gang.Pending
		// A group object, such as a PodGroup, does not show whether its minimum has been raised.
		unedited := d.Tenure.Unedited && d.Basis == gang.ObjectRevision{}
		allOriginal = allOriginal && original && unedited && m.State != gang.Terminating
		replicas[cmp.Or(d.Headcount.Owner, m.UID)] = max(d.Headcount.Full, 1)
	}
	full := 0
	for _, pods := range replicas {
		full += pods
	}
	minimum := p.Tally.Placed + p.Tally.Need
	needsEveryPod := len(p.Members) == minimum && full <= minimum
	neverLostOne := allOriginal && full == len(p.Members)
	return originalPending && (needsEveryPod || neverLostOne)
}

// finishing reports whether a member shows that its gang has work done, and so may be short of pods by design.
func finishing(m Member) bool {
	h := m.Declaration.Headcount
	return m.State == gang.Succeeded || h.Now < h.Full || m.Declaration.Tenure.Finishing
}

// replaces returns a test for whether a pending pod replaces a lost one, rather than scales its owner
// up: it is newer than a binding of the same owner, and that owner has never been edited.
func replaces(placed []Member) func(Member) bool {
	first := map[types.UID]time.Time{}
	for _, m := range placed {
		if bound, seen := first[m.Declaration.Headcount.Owner]; !seen || m.Bound.Before(bound) {
			first[m.Declaration.Headcount.Owner] = m.Bound
		}
	}
	return func(m Member) bool {
		bound, seen := first[m.Declaration.Headcount.Owner]
		return m.Declaration.Tenure.Unedited && seen && bound.Before(m.Created)
	}
}

// obstacle says why evicting the members would not get the gang a new start.
func obstacle(placed []Member) string {
	losses := map[string]int{}
	for _, m := range placed {
		owner, restart := string(m.Declaration.Headcount.Owner), m.Declaration.Tenure
		switch losses[owner]++; {
		case !m.Ours:
			return fmt.Sprintf("pod %s belongs to another scheduler", m.Name)
		case !m.Controlled:
			return fmt.Sprintf("no controller is known that would make pod %s again", m.Name)
		case restart.Limited && losses[owner] > restart.Retries:
			return fmt.Sprintf("the owner of pod %s would count the evictions as failures, and give up; let its podFailurePolicy ignore DisruptionTarget", m.Name)
		}
	}
	return ""
}
