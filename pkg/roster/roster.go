// Package roster keeps track of which pods are members of which gang. Counting
// a gang costs as much as the gang is large, whatever the size of the cluster.
package roster

import (
	"maps"
	"reflect"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// Listener hears of changes while the Roster makes them.
type Listener interface {
	// Changed says that a gang counts differently, or that a member asks for
	// something else. A gang that has lost its last member is reported too.
	Changed(gang.ID)
	// Touched says that a pending member was updated in some other way.
	Touched(gang.ID)
	// Ungrouped says that a pending pod, which may have been held back as a
	// member, has no gang.
	Ungrouped(*v1.Pod)
}

// Roster indexes pods by gang. It is not safe for concurrent use.
type Roster struct {
	resolve  func(*v1.Pod) sources.Resolution
	listener Listener

	// pods holds the members, and the pods that a change to an object could make one.
	pods       map[types.UID]*entry
	gangs      map[gang.ID]*Gang
	dependents map[watch.Key]sets.Set[types.UID]
}

type entry struct {
	pod *v1.Pod
	sources.Resolution
	member gang.Member
	// assumed is the node that Muster has given the pod, which the watch may not show yet.
	assumed string
}

// New returns an empty Roster.
func New(resolve func(*v1.Pod) sources.Resolution, listener Listener) *Roster {
	return &Roster{
		resolve:    resolve,
		listener:   listener,
		pods:       map[types.UID]*entry{},
		gangs:      map[gang.ID]*Gang{},
		dependents: map[watch.Key]sets.Set[types.UID]{},
	}
}

// Gang returns a gang, or nil if it has no member.
func (r *Roster) Gang(id gang.ID) *Gang { return r.gangs[id] }

// GangOf returns the gang of a pod, if it is a member.
func (r *Roster) GangOf(pod types.UID) (gang.ID, bool) {
	if e := r.pods[pod]; e != nil && e.Member {
		return e.Declaration.Gang, true
	}
	return gang.ID{}, false
}

// Put adds or updates a pod.
func (r *Roster) Put(pod *v1.Pod) {
	old := r.pods[pod.UID]
	// Succeeded pods come on a watch of their own, which may be ahead.
	if old != nil && succeeded(old.pod) && !succeeded(pod) {
		return
	}
	assumed := ""
	if old != nil {
		assumed = old.assumed
	}
	r.put(pod, assumed)
}

// Remove forgets a pod that has left a watch. A pod leaves the watch of active
// pods when it succeeds, which does not end its membership.
func (r *Roster) Remove(pod types.UID, fromSucceeded bool) {
	if old := r.pods[pod]; old != nil && succeeded(old.pod) == fromSucceeded {
		r.unlink(old)
		if old.Member {
			r.leave(old)
		}
	}
}

// Assume counts a member as placed on a node before the watch says so. No node takes that back.
func (r *Roster) Assume(pod types.UID, node string) {
	if e := r.pods[pod]; e != nil && e.assumed != node {
		r.put(e.pod, node)
	}
}

// Refresh resolves anew the pods that depend on an object, or on any object of
// a resource if the key has no name.
func (r *Roster) Refresh(changed watch.Key) {
	pods := r.dependents[changed].UnsortedList()
	if changed.Name == "" {
		for key, dependents := range r.dependents {
			if key.Resource == changed.Resource {
				pods = append(pods, dependents.UnsortedList()...)
			}
		}
	}
	for _, uid := range pods {
		if e := r.pods[uid]; e != nil {
			r.put(e.pod, e.assumed)
		}
	}
}

func (r *Roster) put(pod *v1.Pod, assumed string) {
	old := r.pods[pod.UID]
	e := &entry{pod: pod, Resolution: r.resolve(pod), assumed: assumed}
	if old != nil {
		r.unlink(old)
		// A member that Muster placed stays with the object that it was placed for.
		if old.Member && e.Member && e.Ours && e.placed() && old.placed() && e.Declaration.Gang.Succeeds(old.Declaration.Gang) {
			e.Declaration = old.Declaration
		}
		if old.Member && (!e.Member || e.Declaration.Gang != old.Declaration.Gang) {
			r.leave(old)
		}
	}
	e.member = e.describe()
	r.link(e)

	switch {
	case e.Member:
		r.join(e, old)
	case e.member.State == gang.Pending && mayHaveWaited(e, old):
		r.listener.Ungrouped(pod)
	}
}

// mayHaveWaited reports whether the queue can have taken a pod without a gang
// for a member. If it depends on an object, the queue may have asked before
// that object was seen.
func mayHaveWaited(e, old *entry) bool {
	if old != nil {
		return old.Member
	}
	return len(e.Dependencies) > 0
}

func (r *Roster) join(e, old *entry) {
	id := e.Declaration.Gang
	g := r.gangs[id]
	if g == nil {
		g = &Gang{members: map[types.UID]*entry{}}
		r.gangs[id] = g
	}
	stayed := g.members[e.pod.UID] != nil
	g.members[e.pod.UID] = e
	if !stayed {
		g.order = nil
	}
	switch pending := e.member.State == gang.Pending; {
	case !stayed || !reflect.DeepEqual(old.member, e.member) || old.Lifespan != e.Lifespan || pending && !sameNeeds(old.pod, e.pod):
		g.tally = nil
		r.listener.Changed(id)
	case pending:
		r.listener.Touched(id)
	}
}

func (r *Roster) leave(e *entry) {
	id := e.Declaration.Gang
	g := r.gangs[id]
	delete(g.members, e.pod.UID)
	g.order, g.tally = nil, nil
	if len(g.members) == 0 {
		delete(r.gangs, id)
	}
	r.listener.Changed(id)
}

func (r *Roster) link(e *entry) {
	if !e.Member && len(e.Dependencies) == 0 {
		return
	}
	r.pods[e.pod.UID] = e
	for _, key := range e.Dependencies {
		if r.dependents[key] == nil {
			r.dependents[key] = sets.New[types.UID]()
		}
		r.dependents[key].Insert(e.pod.UID)
	}
}

func (r *Roster) unlink(e *entry) {
	delete(r.pods, e.pod.UID)
	for _, key := range e.Dependencies {
		if r.dependents[key].Delete(e.pod.UID).Len() == 0 {
			delete(r.dependents, key)
		}
	}
}

// sameNeeds reports whether two versions of a pod are alike to the scheduler.
func sameNeeds(a, b *v1.Pod) bool {
	return a == b || a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.Status.ResourceClaimStatuses, b.Status.ResourceClaimStatuses)
}
