package gang

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// succeededInThisRun returns the succeeded members that count towards the minimum: those that are
// never made again, and those whose lives overlap with a placed member's, directly or through each
// other. With nothing placed the run is over, and only the former count.
func succeededInThisRun(members []Member) map[*Member]bool {
	var began time.Time
	var running bool
	var succeeded []*Member
	thisRun := map[*Member]bool{}
	for i := range members {
		switch m := &members[i]; {
		case m.State == Succeeded && m.Declaration.Finite:
			thisRun[m] = true
		case m.State == Succeeded:
			succeeded = append(succeeded, m)
		case m.State == Placed && (!running || m.Bound.Before(began)):
			began, running = m.Bound, true
		}
	}
	if !running {
		return thisRun
	}
	slices.SortFunc(succeeded, func(a, b *Member) int { return b.Finished.Compare(a.Finished) })
	for _, m := range succeeded {
		// Times are in whole seconds, and a next run is often bound in the second in which the last one ends.
		if m.Finished.After(began) || !m.Bound.Before(began) {
			thisRun[m] = true
			if m.Bound.Before(began) {
				began = m.Bound
			}
		}
	}
	return thisRun
}

// supersede marks outdated pending members as Superseded while newer ones are pending too. A rolling
// update replaces the next pod only once the last one runs. If a new pod had to start together with
// old ones that cannot, the update would be stuck.
func supersede(members []Member) []Member {
	pending := func(outdated bool) func(Member) bool {
		return func(m Member) bool { return m.State == Pending && m.Declaration.Outdated == outdated }
	}
	if !slices.ContainsFunc(members, pending(true)) || !slices.ContainsFunc(members, pending(false)) {
		return members
	}
	members = slices.Clone(members)
	for i := range members {
		if pending(true)(members[i]) {
			members[i].State = Superseded
		}
	}
	return members
}

// sumReplicas adds up the owners of the live members. A member whose owner gives no count adds one.
func sumReplicas(members []*Member) Replicas {
	var sum Replicas
	seen := map[types.UID]bool{}
	unowned := 0
	for _, m := range members {
		switch h := m.Declaration.Headcount; {
		case !m.live() || seen[h.Owner]:
		case h.Owner == "":
			unowned++
		default:
			seen[h.Owner] = true
			sum.Full += h.Full
			sum.Now += h.Now
			sum.Staged = cmp.Or(sum.Staged, h.Staged)
		}
	}
	if len(seen) > 0 {
		sum.Full += unowned
		sum.Now += unowned
	}
	return sum
}
