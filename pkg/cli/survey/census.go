package survey

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/cli/lens"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Census is some pods, sorted into gangs.
type Census struct {
	// Gangs are those of which a member asks for Muster, by namespace and name.
	Gangs []*Gang
	Pods  []*v1.Pod

	cluster *Cluster
	roster  *gangindex.Index
	byID    map[gang.ID]*Gang
	// alone holds the pods without a gang that have been asked about.
	alone map[types.UID]*Gang
}

// deaf is the listener of a roster that is read only once it is complete.
type deaf struct{}

func (deaf) Changed(gang.ID)   {}
func (deaf) Touched(gang.ID)   {}
func (deaf) Ungrouped(*v1.Pod) {}

// Count sorts pods into gangs. They need not exist.
func (c *Cluster) Count(pods []*v1.Pod) *Census {
	census := &Census{Pods: pods, cluster: c, byID: map[gang.ID]*Gang{}, alone: map[types.UID]*Gang{}}
	resolutions := map[types.UID]sources.Resolution{}
	census.roster = gangindex.New(func(pod *v1.Pod) sources.Resolution {
		resolutions[pod.UID] = c.chain.Resolve(pod)
		return resolutions[pod.UID]
	}, deaf{})
	gaps := c.Lens.Gaps()
	for _, pod := range pods {
		census.roster.Put(pod)
		id, member := census.roster.GangOf(pod.UID)
		if !member {
			continue
		}
		if census.byID[id] == nil {
			census.byID[id] = &Gang{ID: id, members: census.roster.Gang(id)}
		}
		g := census.byID[id]
		g.Pods = append(g.Pods, pod)
		g.noteUnread(resolutions[pod.UID], gaps)
	}
	for _, g := range census.byID {
		if g.members.Size() > 0 && g.members.Ours() {
			census.Gangs = append(census.Gangs, g)
		}
	}
	slices.SortFunc(census.Gangs, func(a, b *Gang) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Handle(), b.Handle()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.UID, b.UID))
	})
	return census
}

func (g *Gang) noteUnread(r sources.Resolution, gaps map[schema.GroupResource]lens.Gap) {
	for _, key := range r.Dependencies {
		if gap, refused := gaps[key.Resource]; refused && !gap.Elsewhere && !slices.Contains(g.Unread, key.Resource.String()) {
			g.Unread = append(g.Unread, key.Resource.String())
		}
	}
}

// Of returns the gang of a pod. One without is a gang of one.
func (c *Census) Of(pod *v1.Pod) *Gang {
	if id, member := c.roster.GangOf(pod.UID); member {
		return c.byID[id]
	}
	if c.alone[pod.UID] == nil {
		id := sources.PodID(pod)
		single := gangindex.New(func(pod *v1.Pod) sources.Resolution {
			r := c.cluster.chain.Resolve(pod)
			r.Member, r.Declaration = true, gang.Declaration{Gang: id, Min: 1}
			return r
		}, deaf{})
		single.Put(pod)
		c.alone[pod.UID] = &Gang{ID: id, Pods: []*v1.Pod{pod}, Plain: true, members: single.Gang(id)}
	}
	return c.alone[pod.UID]
}

// Assume counts a member as placed on a node.
func (c *Census) Assume(pod types.UID, node string) { c.roster.Assume(pod, node) }

// Residents describes pods that are on nodes.
func (c *Census) Residents(pods []*v1.Pod) []gangindex.BoundPod {
	return c.roster.BoundPods(pods, func(gang.ID) bool { return false })
}

// User names whom a pod's room is counted under: its gang, its controller or itself.
func (c *Census) User(pod *v1.Pod) gang.ID {
	if id, member := c.roster.GangOf(pod.UID); member {
		return id
	}
	return gang.ID{Ref: cmp.Or(sources.ControllerOf(pod), sources.PodRef(pod))}
}

// Queue returns the gangs that want room, in the order in which they are served.
func (c *Census) Queue() []*Gang {
	queue := slices.DeleteFunc(slices.Clone(c.Gangs), func(g *Gang) bool { return g.Tally().Goal == nil })
	slices.SortStableFunc(queue, ByRank)
	return queue
}

// ByRank orders gangs as the scheduler's queue does.
func ByRank(a, b *Gang) int {
	switch x, y := a.Rank(), b.Rank(); {
	case x.Before(y):
		return -1
	case y.Before(x):
		return 1
	}
	return 0
}
