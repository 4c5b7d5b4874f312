package wiring

import (
	"cmp"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
)

// position is where a pending pod is in the scheduler.
type position int

const (
	// gated pods wait to be activated, and unschedulable ones also for cluster events.
	gated position = iota
	unschedulable
	active
	inCycle
	// atPermit and pastPermit pods are assumed on their nodes.
	atPermit
	pastPermit
)

type entry struct {
	pod      *v1.Pod
	member   bool
	position position
	rank     gang.Rank
	// activated is set for a pod without a gang that was activated during its cycle.
	activated bool
	// failure, unless empty, is why the pod's binding cycle must end.
	failure string
	deleted bool
}

type entries map[types.UID]*entry

// queue tracks the pending pods. It has no back-off of its own, and is safe for concurrent use.
type queue struct {
	admit   func(*v1.Pod) coordinator.Admission
	changed func()

	mu      sync.Mutex
	entries entries
}

// edit changes the entry of a pod, if it has one.
func (q *queue) edit(pod types.UID, change func(*entry)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.entries[pod]; e != nil {
		change(e)
		q.changed()
	}
}

// put adds or updates a pod.
func (q *queue) put(pod *v1.Pod, member bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.entries[pod.UID]; e != nil {
		e.pod = pod
		return
	}
	q.entries[pod.UID] = &entry{pod: pod, member: member}
	q.enqueue(q.entries[pod.UID])
}

// remove keeps an assumed pod until its binding cycle has ended.
func (q *queue) remove(pod types.UID) {
	q.edit(pod, func(e *entry) {
		if e.deleted, e.failure = true, "removed"; e.position < atPermit {
			delete(q.entries, pod)
		}
	})
}

func (q *queue) activate(pods []*v1.Pod) {
	for _, pod := range pods {
		q.edit(pod.UID, func(e *entry) {
			if e.position < active {
				q.enqueue(e)
			} else {
				e.activated = e.position == inCycle && !e.member
			}
		})
	}
}

// enqueue is called with the lock held, as PreEnqueue is.
func (q *queue) enqueue(e *entry) {
	switch admission := q.admit(e.pod); {
	case !admission.Admitted:
		e.position = gated
	case admission.Rank != nil:
		e.position, e.rank = active, *admission.Rank
	default:
		e.position, e.rank = active, gang.Rank{Priority: *e.pod.Spec.Priority, Created: e.pod.CreationTimestamp.Time, Seen: time.Now()}
	}
}

// pop returns the first active pod, of which there must be one. Of equal ranks, the first name wins.
func (q *queue) pop() *v1.Pod {
	pods := q.pods(active)
	q.mu.Lock()
	defer q.mu.Unlock()
	var first *entry
	for _, pod := range pods {
		if e := q.entries[pod.UID]; first == nil || e.rank.Before(first.rank) {
			first = e
		}
	}
	first.position, first.activated = inCycle, false
	return first.pod
}

// move ends a stage of a pod's cycle.
func (q *queue) move(pod types.UID, to position) {
	q.edit(pod, func(e *entry) {
		e.position = to
		switch {
		case to >= atPermit:
		case e.deleted:
			delete(q.entries, pod)
		case e.activated:
			q.enqueue(e)
		default:
			e.failure = ""
		}
	})
}

func (q *queue) rejectAtPermit(pod types.UID, cause string) {
	q.edit(pod, func(e *entry) {
		if e.position == atPermit {
			e.failure = cmp.Or(e.failure, cause)
		}
	})
}

func (q *queue) stopBinding(pod types.UID, cause string) {
	q.edit(pod, func(e *entry) {
		if e.position >= atPermit {
			e.failure = cmp.Or(e.failure, cause)
		}
	})
}

func (q *queue) get(pod types.UID) entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return *q.entries[pod]
}

// pods returns the pods in a position, by name.
func (q *queue) pods(in position) (pods []*v1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries {
		if e.position == in {
			pods = append(pods, e.pod)
		}
	}
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}
