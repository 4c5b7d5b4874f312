package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/contention"
)

// heldRoom has a gang's holds from each of holdsOf, or nil for none. The machine replaces their slices of pods, and never changes them.
type heldRoom [7]*contention.HoldSet

// holdsOf derive a gang's holds from its state. Nothing else makes or ends one.
var holdsOf = [len(heldRoom{})]func(*Machine, *gangState) contention.HoldSet{
	(*Machine).startHolds, (*Machine).expectedHolds, (*Machine).replacementHolds, (*Machine).moveHolds,
	(*Machine).preemptionHolds, (*Machine).reservationHolds, (*Machine).provisioningHolds,
}

// holdUntil returns holds that end at a deadline.
func (m *Machine) holdUntil(g *gangState, purpose contention.Purpose, pods []*v1.Pod, deadline time.Time) contention.HoldSet {
	if len(pods) == 0 || !m.waitUntil(g, deadline) {
		return contention.HoldSet{}
	}
	return g.hold(purpose, pods)
}

func (g *gangState) hold(purpose contention.Purpose, pods []*v1.Pod) contention.HoldSet {
	return contention.HoldSet{Terms: contention.HoldTerms{Purpose: purpose, Gang: g.id, Rank: g.rank}, Pods: pods}
}

// publishHolds tells the caller how a gang's holds have changed.
func (m *Machine) publishHolds(g *gangState) {
	var change ChangeHolds
	for i, derive := range holdsOf {
		next := derive(m, g)
		if len(next.Pods) == 0 && g.held[i] == nil {
			continue
		}
		last := ptr.Deref(g.held[i], contention.HoldSet{})
		added, removed := next.Pods, last.Pods
		if sameTerms(last.Terms, next.Terms) {
			added, removed = difference(last.Pods, next.Pods)
		}
		if g.held[i] = nil; len(next.Pods) > 0 {
			g.held[i] = new(next)
		}
		if len(removed) > 0 && !g.keepsRoomOf(last.Terms.Purpose) && freesRoom(last, next, added, removed) {
			g.freed = removed[0] // RoomFreed wakes every pod that any hold has kept out, so one pod is enough.
		}
		if len(removed) > 0 {
			change.Release = append(change.Release, contention.HoldSet{Terms: last.Terms, Pods: removed})
		}
		if len(added) > 0 {
			change.Hold = append(change.Hold, contention.HoldSet{Terms: next.Terms, Pods: added})
		}
	}
	if change.Release != nil || change.Hold != nil {
		m.emit(change)
	}
	if g.freed != nil {
		m.emit(RoomFreed{g.freed})
		g.freed = nil
	}
}

// keepsRoomOf reports whether holds end only because the gang's members are taking their nodes.
func (g *gangState) keepsRoomOf(purpose contention.Purpose) bool {
	a := g.start.attempt
	return a != nil && a.Err == nil && (purpose == contention.Start || purpose.GoesByRank())
}

// sameTerms reports whether two terms keep out the same pods.
func sameTerms(a, b contention.HoldTerms) bool {
	if !a.Purpose.GoesByRank() && a.Rank.Priority == b.Rank.Priority {
		a.Rank = b.Rank
	}
	return a == b
}

// freesRoom reports whether a change of holds lets in any pod that was kept out.
func freesRoom(last, next contention.HoldSet, added, removed []*v1.Pod) bool {
	was, is := last.Terms, next.Terms
	if is.Until.After(was.Until) || is.SparesEquals && !was.SparesEquals || is.SparesWorkload && !was.SparesWorkload || is.Rank.Priority < was.Rank.Priority {
		return true
	}
	if is.Purpose.GoesByRank() && is.Rank.Share > was.Rank.Share {
		return true
	}
	gained := map[string]int{}
	for _, pod := range added {
		gained[pod.Spec.NodeName]++
	}
	return slices.ContainsFunc(removed, func(pod *v1.Pod) bool {
		gained[pod.Spec.NodeName]--
		return gained[pod.Spec.NodeName] < 0
	})
}

// difference compares pods by their UID and node. A hold that stays is left alone, so that it keeps its age.
func difference(last, next []*v1.Pod) (added, removed []*v1.Pod) {
	// Each member of an attempt shortens the same slice from its front. That must not cost a look at all the others.
	if gone := len(last) - len(next); gone >= 0 && (len(next) == 0 || &last[gone] == &next[0]) {
		return nil, last[:gone]
	}
	for len(last) > 0 && len(next) > 0 && last[0] == next[0] {
		last, next = last[1:], next[1:]
	}
	return missingFrom(last, next), missingFrom(next, last)
}

func missingFrom(some, pods []*v1.Pod) (missing []*v1.Pod) {
	nodeOf := make(map[types.UID]string, len(some))
	for _, pod := range some {
		nodeOf[pod.UID] = pod.Spec.NodeName
	}
	for _, pod := range pods {
		if nodeOf[pod.UID] != pod.Spec.NodeName {
			missing = append(missing, pod)
		}
	}
	return missing
}
