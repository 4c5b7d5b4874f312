package contention

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	// ShortSince, unless zero, is since when the gang is known to lack a member that has not finished its work.
	ShortSince time.Time
	// FromLoss counts the wait from the loss, where its time is known, however late the replacement has come.
	FromLoss bool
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
	if !partlyBound || slices.ContainsFunc(p.Members, finishing) {
		return RepairDecision{}, false
	}
	placed, pending := p.in(gang.Placed), p.in(gang.Pending)
	first := firstBinding(placed)
	lost := cmp.Or(p.Lost, p.ShortSince)
	size := fmt.Sprintf("%d of its %d pods", t.Placed, t.Placed+t.Need)

	var d RepairDecision
	var shortSince time.Time
	switch {
	case t.Goal == nil || len(pending) == 0:
		// A Job makes no replacement while a pod on a dead node is terminating, nor can any owner beyond its quota.
		if !t.Declaration.DeclaredInseparable || p.ShortSince.IsZero() || !p.awaitsReplacement() {
			return RepairDecision{}, false
		}
		d.Cause, shortSince = "it is down to "+size+`, no replacement has come, and its disruption is "all"`, p.ShortSince
	case p.StartStopped():
		d.Cause, d.Cut, shortSince = "its start stopped at "+size, true, first
	case t.Declaration.DeclaredInseparable && (!lost.IsZero() || slices.ContainsFunc(pending, replaces(placed))):
		// The wait counts from the newest pending pod, or from the loss if that is later. A pod from before
		// the first binding is a surplus member, not a replacement.
		shortSince = slices.MaxFunc(pending, func(a, b Member) int { return a.Created.Compare(b.Created) }).Created
		if shortSince.Before(first) {
			return RepairDecision{}, false
		}
		if p.FromLoss && !lost.IsZero() {
			shortSince = cmp.Or(p.ShortSince, lost)
		} else if lost.After(shortSince) {
			shortSince = lost
		}
		d.Cause = "it is down to " + size + `, and its disruption is "all"`
	default:
		return RepairDecision{}, false
	}
	d.Due, d.Obstacle = shortSince.Add(after), obstacle(placed, p.in(gang.Terminating))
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

func firstBinding(placed []Member) time.Time {
	return slices.MinFunc(placed, func(a, b Member) int { return a.Bound.Compare(b.Bound) }).Bound
}

// StartStopped reports whether a gang with members placed is known never to have had its minimum.
func (p PartialGang) StartStopped() bool {
	return p.Cut || !p.Ran && p.showsIncompleteStart(firstBinding(p.in(gang.Placed)))
}

// ShowsLoss reports whether the pods alone prove that the gang has lost one: an owner that
// has never been scaled has made a replacement, or has fewer pods than it keeps.
func (p PartialGang) ShowsLoss() bool {
	if slices.ContainsFunc(p.Members, finishing) {
		return false
	}
	placed, lacksPods := p.in(gang.Placed), p.lacks(gang.Placed, gang.Pending, gang.Gated, gang.Foreign)
	return slices.ContainsFunc(p.in(gang.Pending), replaces(placed)) ||
		slices.ContainsFunc(placed, func(m Member) bool { return m.Declaration.Tenure.Unedited && lacksPods(m) })
}

// OwnersAreContent reports whether every member's owner is known to have all the pods that it keeps on nodes.
func (p PartialGang) OwnersAreContent() bool {
	lacksNodes := p.lacks(gang.Placed)
	return !slices.ContainsFunc(p.Members, func(m Member) bool { return m.Declaration.Headcount.Now == 0 || lacksNodes(m) })
}

// awaitsReplacement reports whether the gang is short of pods that an owner would make if it could.
func (p PartialGang) awaitsReplacement() bool {
	lacksPods := p.lacks(gang.Placed, gang.Pending, gang.Gated, gang.Foreign)
	return slices.ContainsFunc(p.Members, func(m Member) bool {
		// An owner that gives no count is taken to wait for its pod to be gone.
		return lacksPods(m) || m.State == gang.Terminating && m.Declaration.Headcount.Now == 0
	})
}

// lacks returns a test for whether a member's owner keeps more pods than the gang has of it in some states.
func (p PartialGang) lacks(states ...gang.State) func(Member) bool {
	have := map[types.UID]int{}
	for _, m := range p.Members {
		if slices.Contains(states, m.State) {
			have[m.Declaration.Headcount.Owner]++
		}
	}
	return func(m Member) bool { return have[m.Declaration.Headcount.Owner] < m.Declaration.Headcount.Now }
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
func obstacle(placed, terminating []Member) string {
	losses := map[string]int{}
	// Their owners may have yet to count these as failures.
	for _, m := range terminating {
		losses[string(m.Declaration.Headcount.Owner)]++
	}
	for _, m := range placed {
		owner, restart := string(m.Declaration.Headcount.Owner), m.Declaration.Tenure
		switch losses[owner]++; {
		case !m.Ours:
			return fmt.Sprintf("pod %s belongs to another scheduler", m.Name)
		case !m.Controlled:
			return fmt.Sprintf("no controller is known that would make pod %s again", m.Name)
		case restart.Limited && losses[owner] > restart.Retries:
			return strings.TrimSuffix(fmt.Sprintf("the owner of pod %s would count the evictions as failures, and give up; %s", m.Name, restart.Remedy), "; ")
		}
	}
	return ""
}
