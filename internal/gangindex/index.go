// Package gangindex keeps track of which pods are members of which gang. Counting
// a gang costs as much as the gang is large, whatever the size of the cluster.
package gangindex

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

// Listener is told of each change, from within the call to the Index that makes it.
type Listener interface {
	// Changed says that a gang's count or a member's requirements have changed.
	// A gang that has lost its last member is reported too.
	Changed(gang.ID)
	// Touched says that a pending member was updated in some other way.
	Touched(gang.ID)
	// Ungrouped says that a pending pod, which may have been held back as a
	// member, has no gang.
	Ungrouped(*v1.Pod)
}

// Index holds pods by gang. It is not safe for concurrent use.
type Index struct {
	resolve  func(*v1.Pod) sources.Resolution
	listener Listener

	// pods holds all but the succeeded pods that no change to an object could make a member.
	pods       map[types.UID]*entry
	gangs      map[gang.ID]*Gang
	dependents map[watch.Key]sets.Set[types.UID]
}

// New returns an empty Index.
func New(resolve func(*v1.Pod) sources.Resolution, listener Listener) *Index {
	return &Index{
		resolve:    resolve,
		listener:   listener,
		pods:       map[types.UID]*entry{},
		gangs:      map[gang.ID]*Gang{},
		dependents: map[watch.Key]sets.Set[types.UID]{},
	}
}

// Gang returns a gang, or nil if it has no member.
func (x *Index) Gang(id gang.ID) *Gang { return x.gangs[id] }

// GangOf returns the gang of a pod, if it is a member.
func (x *Index) GangOf(pod types.UID) (gang.ID, bool) {
	if e := x.pods[pod]; e != nil && e.member != nil {
		return e.member.Declaration.Gang, true
	}
	return gang.ID{}, false
}

// Resolved returns what the sources have said of this version of a pod. It returns false for
// a pod that may have become a member through a change to an object, of which the Index has yet to hear.
func (x *Index) Resolved(pod *v1.Pod) (sources.Resolution, bool) {
	if e := x.pods[pod.UID]; e != nil && e.pod == pod && (e.member != nil || len(e.dependencies) == 0) {
		return e.resolution(), true
	}
	return sources.Resolution{}, false
}

// Put adds or updates a pod.
func (x *Index) Put(pod *v1.Pod) {
	old := x.pods[pod.UID]
	// Succeeded pods come on a watch of their own, which may be ahead.
	if old != nil && succeeded(old.pod) && !succeeded(pod) {
		return
	}
	assumed := ""
	if old != nil {
		assumed = old.assumed
	}
	x.put(pod, assumed)
}

// Remove forgets a pod that has left a watch. A pod leaves the watch of active
// pods when it succeeds, which does not end its membership.
func (x *Index) Remove(pod types.UID, fromSucceeded bool) {
	if old := x.pods[pod]; old != nil && succeeded(old.pod) == fromSucceeded {
		x.unlink(old)
		if old.member != nil {
			x.leave(old)
		}
	}
}

// Assume counts a member as placed on a node before the watch says so. An empty node name undoes that.
func (x *Index) Assume(pod types.UID, node string) {
	if e := x.pods[pod]; e != nil && e.assumed != node {
		x.putResolved(e.pod, e.resolution(), node)
	}
}

// Refresh resolves anew the pods that depend on an object, or on any object of
// a resource if the key has no name.
func (x *Index) Refresh(changed watch.Key) {
	pods := x.dependents[changed].UnsortedList()
	if changed.Name == "" {
		for key, dependents := range x.dependents {
			if key.Resource == changed.Resource {
				pods = append(pods, dependents.UnsortedList()...)
			}
		}
	}
	for _, uid := range pods {
		if e := x.pods[uid]; e != nil {
			x.put(e.pod, e.assumed)
		}
	}
}

func (x *Index) put(pod *v1.Pod, assumed string) { x.putResolved(pod, x.resolve(pod), assumed) }

func (x *Index) putResolved(pod *v1.Pod, resolution sources.Resolution, assumed string) {
	old, e := x.pods[pod.UID], newEntry(pod, &resolution, assumed)
	if old != nil {
		x.unlink(old)
	}
	if old != nil && old.member != nil {
		was := &old.member.Declaration
		// If a group is deleted and created again, the members that Muster has placed stay in the old gang.
		if e.member != nil && e.ours && e.placed() && old.placed() && e.member.Declaration.Gang.Replaces(was.Gang) {
			e.member.Declaration = *was
		}
		if e.member == nil || e.member.Declaration.Gang != was.Gang {
			x.leave(old)
		}
	}
	x.link(e)

	switch {
	case e.member != nil:
		x.join(e, old)
	case e.state() == gang.Pending && mayHaveWaited(e, old):
		x.listener.Ungrouped(pod)
	}
}

// mayHaveWaited reports whether the scheduling queue may have held back a pod that
// has no gang. That happens if it was a member, or if the queue saw it before the object that it depends on.
func mayHaveWaited(e, old *entry) bool {
	if old != nil && old.mayBeMember() {
		return old.member != nil
	}
	return len(e.dependencies) > 0
}

func (x *Index) join(e, old *entry) {
	id := e.member.Declaration.Gang
	g := x.gangs[id]
	if g == nil {
		g = &Gang{index: x, members: map[types.UID]*entry{}}
		x.gangs[id] = g
	}
	stayed := g.members[e.pod.UID] != nil
	g.members[e.pod.UID] = e
	if !stayed {
		g.order = nil
	}
	recordedBefore := g.recorded
	if stayed && old.recorded() {
		g.recorded--
	}
	if e.recorded() {
		g.recorded++
	}
	switch pending := e.member.State == gang.Pending; {
	case !stayed || g.recorded != recordedBefore || old.member.State != e.member.State || !reflect.DeepEqual(old.member, e.member) || old.lifespan != e.lifespan || pending && !sameForScheduling(old.pod, e.pod):
		g.tally = nil
		x.listener.Changed(id)
	case pending:
		x.listener.Touched(id)
	}
}

func (x *Index) leave(e *entry) {
	id := e.member.Declaration.Gang
	g := x.gangs[id]
	delete(g.members, e.pod.UID)
	g.order, g.tally = nil, nil
	if e.recorded() {
		g.recorded--
	}
	if len(g.members) == 0 {
		delete(x.gangs, id)
	}
	x.listener.Changed(id)
}

func (x *Index) link(e *entry) {
	if succeeded(e.pod) && !e.mayBeMember() {
		return
	}
	x.pods[e.pod.UID] = e
	for _, key := range e.dependencies {
		if x.dependents[key] == nil {
			x.dependents[key] = sets.New[types.UID]()
		}
		x.dependents[key].Insert(e.pod.UID)
	}
}

func (x *Index) unlink(e *entry) {
	delete(x.pods, e.pod.UID)
	for _, key := range e.dependencies {
		if x.dependents[key].Delete(e.pod.UID).Len() == 0 {
			delete(x.dependents, key)
		}
	}
}

// sameForScheduling reports whether two versions of a pod are alike to the scheduler.
func sameForScheduling(a, b *v1.Pod) bool {
	return a == b || a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.Status.ResourceClaimStatuses, b.Status.ResourceClaimStatuses)
}
