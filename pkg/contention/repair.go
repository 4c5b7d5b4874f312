package contention

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// maxDoublings bounds the delay between two rounds of repair.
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
	// Ran is set once the gang had its minimum. Lost, unless zero, is when it has lost a member, and with that its minimum.
	Ran  bool
	Lost time.Time
	// Cut is set, instead of Ran, while its start is known to be incomplete.
	Cut bool
	// Rounds is how often the gang has been evicted for repair, most recently at LastRound.
	Rounds    int
	LastRound time.Time
}

// RepairDecision says that a gang's bound members are of no use as they are.
type RepairDecision struct {
	// Due is when they are to be evicted.
	Due time.Time
	// Cause says why, and Obstacle, unless empty, why they must stay all the same.
	Cause, Obstacle string
	// Cut is set if the cause is an incomplete start.
	Cut bool
}

// DecideRepair reports whether a gang needs repair. Where its history is unclear, it is taken to have run.
func DecideRepair(p PartialGang, after time.Duration) (_ RepairDecision, stuck bool) {
	t := p.Tally
	if t.Placed == 0 || t.HasMinimum || t.Goal == nil || slices.ContainsFunc(p.Members, finishing) {
		return RepairDecision{}, false
	}
	placed, pending := p.in(gang.Placed), p.in(gang.Pending)
	if len(pending) == 0 {
		return RepairDecision{}, false
	}
	first := slices.MinFunc(placed, func(a, b Member) int { return a.Bound.Compare(b.Bound) }).Bound

	var d RepairDecision
	var short time.Time
	switch size := fmt.Sprintf("%d of its %d pods", t.Placed, t.Placed+t.Need); {
	case p.Cut || !p.Ran && p.showsCutStart(first):
		d.Cause, d.Cut, short = "its start stopped at "+size, true, first
	case t.Declaration.DeclaredInseparable && (!p.Lost.IsZero() || slices.ContainsFunc(pending, replaces(placed))):
		// A surplus member may have been pending since long before the loss, so only a replacement dates it.
		short = slices.MaxFunc(pending, func(a, b Member) int { return a.Created.Compare(b.Created) }).Created
		if short.Before(first) {
			return RepairDecision{}, false
		}
		if p.Lost.After(short) {
			short = p.Lost
		}
		d.Cause = "it is down to " + size + `, and its disruption is "all"`
	default:
		return RepairDecision{}, false
	}
	d.Due, d.Obstacle = short.Add(after), obstacle(placed)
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

// showsCutStart reports whether the pods alone prove that the gang has never had its minimum.
// Times are in whole seconds, and pods are often made and bound in the same one.
// A gang that has replaced a pod in that second has not run either.
func (p PartialGang) showsCutStart(firstBinding time.Time) bool {
	leftBehind, allOriginal := false, true
	// kept is how many pods each owner keeps. A pod without one stands for itself.
	kept := map[types.UID]int{}
	for _, m := range p.Members {
		d, original := m.Declaration, !m.Created.After(firstBinding)
		leftBehind = leftBehind || original && m.State == gang.Pending
		// A group does not show whether its minimum has been raised.
		allOriginal = allOriginal && original && m.State != gang.Terminating && d.Tenure.Unedited && d.Basis == gang.Basis{}
		kept[cmp.Or(d.Headcount.Owner, m.UID)] = max(d.Headcount.Full, 1)
	}
	full := 0
	for _, pods := range kept {
		full += pods
	}
	// With pods to spare it may have run without the one that is left, unless it has never lost any.
	minimum := p.Tally.Placed + p.Tally.Need
	spare := len(p.Members) != minimum || full > minimum
	return leftBehind && (!spare || allOriginal && full == len(p.Members))
}

func finishing(m Member) bool {
	h := m.Declaration.Headcount
	return m.State == gang.Succeeded || h.Now < h.Full || m.Declaration.Tenure.Finishing
}

// replaces tells a replacement from a pod that scales a set up: its owner has bound pods, and has never been edited.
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
		owner, tenure := string(m.Declaration.Headcount.Owner), m.Declaration.Tenure
		switch losses[owner]++; {
		case !m.Ours:
			return fmt.Sprintf("pod %s belongs to another scheduler", m.Name)
		case !m.Controlled:
			return fmt.Sprintf("no controller is known that would make pod %s again", m.Name)
		case tenure.Limited && losses[owner] > tenure.Retries:
			return fmt.Sprintf("the owner of pod %s would count the evictions as failures, and give up; let its podFailurePolicy ignore DisruptionTarget", m.Name)
		}
	}
	return ""
}
