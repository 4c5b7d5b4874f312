package gatedqueue

import (
	"container/heap"
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
)

// The inner queue serves by age well enough. Any other order needs more than it can do. Under fair sharing each start may
// change the order of the namespaces, but its heap allows no key to change. So the pods that are ready for a cycle
// are moved into a heap for each namespace, and go back one at a time. And a pod that backs off would lose freed
// room to any that does not, so the first of those skip their backoff.

// These bound how many pods skip their backoff, which is what keeps pods that never fit from taking over the scheduling loop.
const skipsPerSecond, skipsBurst, skipsPerEvent = 200, 400, 64

// Order says which of the pods that are ready goes first.
type Order interface {
	// Rank returns that of a pod in the inner queue, or of one that has just left it. It must not call the Queue.
	// A pod that is exempt goes before the others of its priority and standing, whatever its namespace uses.
	Rank(*v1.Pod) (_ gang.Rank, exempt bool)
	// Places returns the Share of each namespace's ranks, as it is now. It may call the Queue.
	Places() map[string]int
}

// UseOrder must come before the queue is used.
func (q *Queue) UseOrder(order Order) {
	q.order, q.skips = order, flowcontrol.NewTokenBucketPassiveRateLimiter(skipsPerSecond, skipsBurst)
}

// PendingPods implements queue.SchedulingQueue. It includes the pods that are ready.
func (q *Queue) PendingPods() ([]*v1.Pod, string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	pods, summary := q.SchedulingQueue.PendingPods()
	for _, ready := range q.ready.byUID {
		pods = append(pods, ready.pod)
	}
	return pods, summary
}

// IsOvertaken reports whether others have become ready since the latest pod was popped. They may come before it, and
// have been woken for room that its cycle would see. It is never true twice in a row, so that some pod is scheduled.
func (q *Queue) IsOvertaken() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.overtaken = !q.overtaken && len(q.PodsInActiveQ()) > 0
	return q.overtaken
}

// skipBackoff activates the first pods of each namespace that back off, after an event that may have freed room.
func (q *Queue) skipBackoff(logger klog.Logger, event fwk.ClusterEvent) {
	if isOfPod := event.Resource == fwk.AssignedPod || event.Resource == fwk.UnscheduledPod || event.Resource == fwk.Pod; isOfPod && event.ActionType != fwk.Delete {
		return
	}
	pods := q.PodsInBackoffQ()
	if len(pods) == 0 || !q.skips.TryAccept() {
		return
	}
	var waiting readyPods
	for _, pod := range pods {
		rank, _ := q.order.Rank(pod)
		waiting.push(&readyPod{pod: pod, rank: rank}, false)
	}
	first, turns := map[string]*v1.Pod{}, map[string]int{}
	for next := waiting.pop(turns); next != nil; next = waiting.pop(turns) {
		first[string(next.pod.UID)] = next.pod
		if turns[next.pod.Namespace]++; len(first) == skipsPerEvent || !q.skips.TryAccept() {
			break
		}
	}
	q.Activate(logger, first)
}

func (q *Queue) popInOrder(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	for {
		entity, ready, err := q.popReady(logger, q.order.Places())
		if entity != nil || err != nil {
			return entity, err
		}
		if ready {
			continue
		}
		entity, err = q.SchedulingQueue.Pop(logger)
		if info, ok := entity.(*framework.QueuedPodInfo); !ok || err != nil || !q.keepIfRivalled(info) {
			q.order.Places() // The cycle that follows reads them.
			return entity, err
		}
	}
}

// keepIfRivalled makes a pod ready if others have entered the inner queue together with it.
func (q *Queue) keepIfRivalled(info *framework.QueuedPodInfo) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.PodsInActiveQ()) == 0 {
		return false
	}
	q.makeReady(info)
	return true
}

// popReady does not block. If it returns no pod, it reports whether any is ready all the same.
func (q *Queue) popReady(logger klog.Logger, places map[string]int) (_ framework.QueuedEntityInfo, ready bool, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Pop does not block below: no pod leaves the active queue without the lock, and Pop discards only one that is in flight already.
	active := q.PodsInActiveQ()
	for _, pod := range active {
		q.Done(pod.UID)
	}
	if len(active) == 1 && len(q.ready.byUID) == 0 {
		entity, err := q.SchedulingQueue.Pop(logger)
		return entity, false, err
	}
	for range active {
		entity, err := q.SchedulingQueue.Pop(logger)
		info, ok := entity.(*framework.QueuedPodInfo)
		if !ok || err != nil { // The queue has been closed.
			return entity, false, err
		}
		q.makeReady(info)
	}
	next := q.ready.pop(places)
	if next == nil {
		return nil, false, nil
	}
	if q.add(klog.NewContext(context.Background(), logger), next.pod); len(q.PodsInActiveQ()) == 0 {
		return nil, true, nil
	}
	entity, err := q.SchedulingQueue.Pop(logger)
	if info, ok := entity.(*framework.QueuedPodInfo); ok && info.Pod.UID == next.pod.UID {
		info.QueueingParams = next.params // Its backoff goes on growing.
	}
	return entity, false, err
}

func (q *Queue) makeReady(info *framework.QueuedPodInfo) {
	q.Done(info.Pod.UID)
	if pod := q.gatekeeper.Pending(info.Pod); pod != nil {
		rank, exempt := q.order.Rank(pod)
		q.ready.push(&readyPod{pod, rank, info.QueueingParams}, exempt)
	}
}

// readyPods has a heap for each namespace, and one for the pods that are exempt. Its zero value is empty.
type readyPods struct {
	// byUID has all that are still ready. The heaps may have others.
	byUID map[types.UID]*readyPod
	heaps map[string]*rankHeap
}

// exemptHeap is the name of no namespace.
const exemptHeap = ""

type readyPod struct {
	pod    *v1.Pod
	rank   gang.Rank
	params framework.QueueingParams
}

func (r *readyPods) push(p *readyPod, exempt bool) {
	if r.byUID == nil {
		r.byUID, r.heaps = map[types.UID]*readyPod{}, map[string]*rankHeap{}
	}
	name := p.pod.Namespace
	if exempt {
		name = exemptHeap
	}
	if r.heaps[name] == nil {
		r.heaps[name] = &rankHeap{}
	}
	r.byUID[p.pod.UID] = p
	heap.Push(r.heaps[name], p)
}

// pop returns nil if no pod is ready.
func (r *readyPods) pop(places map[string]int) *readyPod {
	var first *rankHeap
	var firstRank gang.Rank
	for name, h := range r.heaps {
		for h.Len() > 0 && r.byUID[(*h)[0].pod.UID] != (*h)[0] {
			heap.Pop(h)
		}
		if h.Len() == 0 {
			delete(r.heaps, name)
			continue
		}
		rank := (*h)[0].rank
		if rank.Share = places[name]; name == exemptHeap {
			rank.Share = -1
		}
		if first == nil || rank.Before(firstRank) {
			first, firstRank = h, rank
		}
	}
	if first == nil {
		return nil
	}
	next := heap.Pop(first).(*readyPod)
	delete(r.byUID, next.pod.UID)
	return next
}

// rankHeap implements heap.Interface.
type rankHeap []*readyPod

func (h rankHeap) Len() int           { return len(h) }
func (h rankHeap) Less(i, j int) bool { return h[i].rank.Before(h[j].rank) }
func (h rankHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(x any)        { *h = append(*h, x.(*readyPod)) }

func (h *rankHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
