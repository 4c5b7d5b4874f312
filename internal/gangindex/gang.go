package gangindex

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// Gang is the members of one gang.
type Gang struct {
	index   *Index
	members map[types.UID]*entry
	// order and tally are derived when asked for, and nil while out of date.
	order []types.UID
	tally *gang.Tally
	// recorded is how many members have the condition of a degraded gang.
	recorded int
}

// Size returns the number of members. A nil Gang has none.
func (g *Gang) Size() int {
	if g == nil {
		return 0
	}
	return len(g.members)
}

// Tally counts the gang.
func (g *Gang) Tally() gang.Tally {
	if g.tally == nil {
		g.tally = new(gang.Count(g.Members()))
	}
	return *g.tally
}

// Members returns the members as they are counted, sorted by name.
func (g *Gang) Members() []gang.Member {
	members := make([]gang.Member, 0, len(g.members))
	for _, uid := range g.ordered() {
		members = append(members, *g.members[uid].member)
	}
	return members
}

// Pending returns the members that Muster can place, sorted by name.
func (g *Gang) Pending() []*v1.Pod {
	var pods []*v1.Pod
	for _, uid := range g.ordered() {
		if pod := g.PendingPod(uid); pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// GoalPods returns the pending members that the next plan chooses from, or nil if there is nothing to plan.
func (g *Gang) GoalPods() []*v1.Pod {
	goal := g.Tally().Goal
	if goal == nil {
		return nil
	}
	var pods []*v1.Pod
	for _, uid := range goal.AllMembers() {
		pods = append(pods, g.PendingPod(uid))
	}
	return pods
}

// Anew returns the tally and the goal's pods that the gang would have if each placed member were replaced by a pending pod.
func (g *Gang) Anew(replace func(*v1.Pod) *v1.Pod) (tally gang.Tally, pods []*v1.Pod) {
	members, byUID := g.Members(), map[types.UID]*v1.Pod{}
	for i := range members {
		m := &members[i]
		pod := g.members[m.UID].pod
		if m.State == gang.Placed {
			pod = replace(pod)
			m.UID, m.State, m.Node, m.Bound = pod.UID, gang.Pending, "", time.Time{}
		}
		byUID[m.UID] = pod
	}
	if tally = gang.Count(members); tally.Goal != nil {
		for _, uid := range tally.Goal.AllMembers() {
			pods = append(pods, byUID[uid])
		}
	}
	return tally, pods
}

// Partial reports whether the gang has members placed, but not its minimum.
func (g *Gang) Partial() bool {
	tally := g.Tally()
	return tally.Placed > 0 && !tally.HasMinimum
}

// PlacedPods returns the members that have a node, sorted by name.
func (g *Gang) PlacedPods() []*v1.Pod {
	var pods []*v1.Pod
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State == gang.Placed {
			pods = append(pods, e.pod)
		}
	}
	return pods
}

// Placed returns the members that have a node, by node. Those of a node are sorted by name.
func (g *Gang) Placed() map[string][]*v1.Pod {
	pods := map[string][]*v1.Pod{}
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State == gang.Placed {
			pods[e.member.Node] = append(pods[e.member.Node], e.pod)
		}
	}
	return pods
}

// PendingPod returns a member if Muster can place it, and else nil.
func (g *Gang) PendingPod(uid types.UID) *v1.Pod {
	if g == nil {
		return nil
	}
	if e := g.members[uid]; e != nil && e.member.State == gang.Pending {
		return e.pod
	}
	return nil
}

// IsPlaced reports whether a pod is a member that has a node. A nil Gang has none.
func (g *Gang) IsPlaced(uid types.UID) bool {
	return g != nil && g.members[uid] != nil && g.members[uid].member.State == gang.Placed
}

// DeclaredEnd returns when the last of some members would end if they started now, or
// zero unless all declare an end. It also reports whether a job queue has admitted any of them.
func (g *Gang) DeclaredEnd(members []*v1.Pod, now time.Time) (ends time.Time, queued bool) {
	declared := true
	for _, pod := range members {
		e := g.members[pod.UID]
		end := e.lifespan.End(now)
		if declared, queued = declared && !end.IsZero(), queued || e.queued; end.After(ends) {
			ends = end
		}
	}
	if !declared {
		return time.Time{}, queued
	}
	return ends, queued
}

// Lifespan returns what all of some members declare: the longest runtime, and the latest deadline.
func (g *Gang) Lifespan(members []*v1.Pod) (longest gang.Lifespan) {
	for i, pod := range members {
		own := g.members[pod.UID].lifespan
		if i == 0 || longest.Runtime > 0 && (own.Runtime == 0 || own.Runtime > longest.Runtime) {
			longest.Runtime = own.Runtime
		}
		if i == 0 || !longest.Deadline.IsZero() && (own.Deadline.IsZero() || own.Deadline.After(longest.Deadline)) {
			longest.Deadline = own.Deadline
		}
	}
	return longest
}

// Revisions returns the objects that the declarations of some members were read from, at the revisions that were read.
func (g *Gang) Revisions(members []*v1.Pod) []gang.ObjectRevision {
	revisions := map[gang.ObjectRevision]bool{}
	for _, pod := range members {
		for _, rev := range g.members[pod.UID].member.Declaration.Revisions() {
			revisions[rev] = true
		}
	}
	return slices.Collect(maps.Keys(revisions))
}

// Ours reports whether any member asks for Muster.
func (g *Gang) Ours() bool {
	for _, e := range g.members {
		if e.ours {
			return true
		}
	}
	return false
}

// ordered puts shorter names first, so that worker-2 comes before worker-10.
func (g *Gang) ordered() []types.UID {
	if g.order == nil {
		g.order = slices.SortedFunc(maps.Keys(g.members), func(a, b types.UID) int {
			x, y := g.members[a].pod.Name, g.members[b].pod.Name
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y), cmp.Compare(a, b))
		})
	}
	return g.order
}
