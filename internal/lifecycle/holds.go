package lifecycle

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/contention"
)

// holdSet is the room that a gang holds for one purpose. Its pods have their nodes' names set, and are never changed.
type holdSet struct {
	terms contention.HoldTerms
	pods  []*v1.Pod
}

// heldRoom has a gang's holds for each purpose.
type heldRoom [5]holdSet

// holdsOf derives a gang's holds from its state. Nothing else makes or ends one.
func (m *Machine) holdsOf(g *gangState) heldRoom {
	return heldRoom{m.startHolds(g), m.executorHolds(g), m.replacementHolds(g), m.preemptionHolds(g), m.reservationHolds(g)}
}

// holdUntil returns holds that end at a deadline.
func (m *Machine) holdUntil(g *gangState, purpose contention.Purpose, pods []*v1.Pod, deadline time.Time) holdSet {
	if len(pods) == 0 || !m.waitUntil(g, deadline) {
		return holdSet{}
	}
	return g.hold(purpose, pods)
}

func (g *gangState) hold(purpose contention.Purpose, pods []*v1.Pod) holdSet {
	return holdSet{contention.HoldTerms{Purpose: purpose, Gang: g.id, Rank: g.rank}, pods}
}

// publishHolds tells the caller how a gang's holds have changed.
func (m *Machine) publishHolds(g *gangState) {
	var releases []Release
	for i, next := range m.holdsOf(g) {
		last := g.held[i]
		added, removed := next.pods, last.pods
		if sameTerms(last.terms, next.terms) {
			added, removed = difference(last.pods, next.pods)
		}
		g.held[i] = next
		if len(removed) > 0 && !g.keepsRoomOf(last.terms.Purpose) && freesRoom(last, next, added, removed) {
			g.freed = removed[0] // Whoever a hold has kept out is woken by the end of any.
		}
		// The scheduling loop reads the holds meanwhile, so room that passes from one purpose to another is held first.
		if release := (Release{last.terms.Purpose, removed}); len(removed) > 0 && len(added) == 0 {
			releases = append(releases, release)
		} else if len(removed) > 0 {
			m.emit(release)
		}
		if len(added) > 0 {
			m.emit(Hold{next.terms, added})
		}
	}
	for _, release := range releases {
		m.emit(release)
	}
	if g.freed != nil {
		m.emit(RoomFreed{g.freed})
		g.freed = nil
	}
}

// keepsRoomOf reports whether holds end only because the gang's members are taking their nodes.
func (g *gangState) keepsRoomOf(purpose contention.Purpose) bool {
	a := g.start.attempt
	return a != nil && a.Err == nil && (purpose == contention.Start || purpose == contention.Reservation)
}

// sameTerms reports whether two terms keep out the same pods. Only a reservation goes by more of the rank than its priority.
func sameTerms(a, b contention.HoldTerms) bool {
	if a.Purpose != contention.Reservation && a.Rank.Priority == b.Rank.Priority {
		a.Rank = b.Rank
	}
	return a == b
}

// freesRoom reports whether a change of holds lets in any pod that was kept out.
func freesRoom(last, next holdSet, added, removed []*v1.Pod) bool {
	was, is := last.terms, next.terms
	if is.Until.After(was.Until) || is.SparesEquals && !was.SparesEquals || is.Rank.Priority < was.Rank.Priority {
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
