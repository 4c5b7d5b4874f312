package snapshot

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// GangSet is some pods, sorted into gangs.
type GangSet struct {
	// Gangs are those of which a member asks for Muster, by namespace and name.
	Gangs []*Gang
	Pods  []*v1.Pod
	// Order ranks the gangs. It is by age until it is set.
	Order order.Order
	// Places are those in line that the scheduler has published.
	Places map[gang.ID]int

	cluster *Cluster
	index   *gangindex.Index
	byID    map[gang.ID]*Gang
	// accelerators is nil until it is needed.
	accelerators *accelerator.Set
	// singles holds a gang of one for each pod without a gang that Of has been asked about.
	singles map[types.UID]*Gang
}

// noopListener will do for an index that is read only once it is complete.
type noopListener struct{}

func (noopListener) Changed(gang.ID)   {}
func (noopListener) Touched(gang.ID)   {}
func (noopListener) Ungrouped(*v1.Pod) {}

// GangSet sorts pods into gangs. The pods need not exist in the cluster.
func (c *Cluster) GangSet(pods []*v1.Pod) *GangSet {
	gangSet := &GangSet{Pods: pods, cluster: c, byID: map[gang.ID]*Gang{}, singles: map[types.UID]*Gang{}}
	resolutions := map[types.UID]sources.Resolution{}
	gangSet.index = gangindex.New(func(pod *v1.Pod) sources.Resolution {
		resolutions[pod.UID] = c.chain.Resolve(pod)
		return resolutions[pod.UID]
	}, noopListener{})
	unreadable := c.Lens.Unreadable()
	for _, pod := range pods {
		gangSet.index.Put(pod)
		id, member := gangSet.index.GangOf(pod.UID)
		if !member {
			continue
		}
		if gangSet.byID[id] == nil {
			gangSet.byID[id] = &Gang{ID: id, set: gangSet, members: gangSet.index.Gang(id)}
		}
		g := gangSet.byID[id]
		g.Pods = append(g.Pods, pod)
		g.noteUnread(resolutions[pod.UID], unreadable)
	}
	for _, g := range gangSet.byID {
		if g.members.Size() > 0 && g.members.Ours() {
			gangSet.Gangs = append(gangSet.Gangs, g)
		}
	}
	slices.SortFunc(gangSet.Gangs, func(a, b *Gang) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ShortName(), b.ShortName()), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.UID, b.UID))
	})
	return gangSet
}

func (g *Gang) noteUnread(r sources.Resolution, unreadable map[schema.GroupResource]readonly.Unreadable) {
	for _, key := range r.Dependencies {
		if unread, refused := unreadable[key.Resource]; refused && !unread.Elsewhere && !slices.Contains(g.Unread, key.Resource.String()) {
			g.Unread = append(g.Unread, key.Resource.String())
		}
	}
}

// Of returns the gang of a pod. A pod without a gang is a gang of one.
func (s *GangSet) Of(pod *v1.Pod) *Gang {
	if id, member := s.index.GangOf(pod.UID); member {
		return s.byID[id]
	}
	if s.singles[pod.UID] == nil {
		id := sources.PodID(pod)
		single := gangindex.New(func(pod *v1.Pod) sources.Resolution {
			r := s.cluster.chain.Resolve(pod)
			r.Member, r.Declaration = true, gang.Declaration{Gang: id, Min: 1}
			return r
		}, noopListener{})
		single.Put(pod)
		s.singles[pod.UID] = &Gang{ID: id, Pods: []*v1.Pod{pod}, Plain: true, set: s, members: single.Gang(id)}
	}
	return s.singles[pod.UID]
}

// Assume counts a member as placed on a node.
func (s *GangSet) Assume(pod types.UID, node string) { s.index.Assume(pod, node) }

// BoundPods describes pods that are on nodes.
func (s *GangSet) BoundPods(pods []*v1.Pod) []gangindex.BoundPod {
	return s.index.BoundPods(pods, func(gang.ID) bool { return false })
}

// User returns what a pod's resources are counted under: its gang, else its controller, else itself.
func (s *GangSet) User(pod *v1.Pod) gang.ID {
	if id, member := s.index.GangOf(pod.UID); member {
		return id
	}
	return gang.ID{Ref: sources.ControllerOrSelf(pod)}
}

// Queue returns the gangs that want room, in the order in which they are served.
func (s *GangSet) Queue() []*Gang {
	queue := slices.DeleteFunc(slices.Clone(s.Gangs), func(g *Gang) bool { return g.Tally().Goal == nil })
	slices.SortStableFunc(queue, ByRank)
	return queue
}

// WithPending returns the gangs that have a goal or surplus members to place, and a gang of one for each plain pod that is pending.
func (s *GangSet) WithPending() []*Gang {
	gangs := slices.DeleteFunc(slices.Clone(s.Gangs), func(g *Gang) bool {
		return g.Tally().Goal == nil && (!g.Tally().HasMinimum || len(g.Pending()) == 0)
	})
	for _, pod := range s.Pods {
		if pod.Spec.NodeName == "" && s.cluster.Ours(pod) {
			if g := s.Of(pod); g.Plain && g.Tally().Goal != nil {
				gangs = append(gangs, g)
			}
		}
	}
	return gangs
}

// ByRank orders gangs as the scheduler's queue does.
func ByRank(a, b *Gang) int { return a.Rank().Compare(b.Rank()) }
