// Package gatedqueue keeps the members of gangs out of the scheduling queue until they
// may be scheduled. That queue walks all its waiting pods at every event, and each binding is one.
package gatedqueue

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Gatekeeper decides which pods enter the scheduling queue. Its methods must not call the Queue.
type Gatekeeper interface {
	// Admits reports whether a pod may enter the queue, and IsMember whether it has a gang.
	Admits(pod *v1.Pod) bool
	IsMember(pod *v1.Pod) bool
	// Pending returns the latest version of a pod, or nil if it is gone or bound.
	Pending(pod *v1.Pod) *v1.Pod
	// Woken returns the members that should be tried again because of an event.
	Woken(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any) []*v1.Pod
}

// Queue wraps a scheduling queue, and keeps gated pods outside of it. A gated pod
// enters only by Admit, or at an event for which the Gatekeeper wakes it.
type Queue struct {
	queue.SchedulingQueue
	gatekeeper Gatekeeper

	// mu is taken before the inner queue's lock, and makes a move in or out of that queue atomic.
	mu    sync.Mutex
	gated map[types.UID]*v1.Pod
	// needsResort is set when several pods have entered one by one, so that the
	// scheduler may have popped the first before one that sorts ahead of it had entered.
	needsResort bool
	// The rest is unused while order is nil.
	order     Order
	skips     flowcontrol.PassiveRateLimiter
	overtaken bool
	ready     readyPods
}

// New wraps a scheduling queue.
func New(inner queue.SchedulingQueue, gatekeeper Gatekeeper) *Queue {
	return &Queue{SchedulingQueue: inner, gatekeeper: gatekeeper, gated: map[types.UID]*v1.Pod{}}
}

// Len returns the number of gated pods. Those in the inner queue do not count.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.gated)
}

// IsGated reports whether a pod is outside the inner queue, and so not being scheduled.
func (q *Queue) IsGated(pod types.UID) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.gated[pod] != nil
}

// Add implements queue.SchedulingQueue.
func (q *Queue) Add(ctx context.Context, pod *v1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(ctx, pod)
}

func (q *Queue) add(ctx context.Context, pod *v1.Pod) {
	if q.gatekeeper.Admits(pod) {
		q.SchedulingQueue.Add(ctx, pod)
	} else {
		q.gated[pod.UID] = pod
	}
}

// Update implements queue.SchedulingQueue.
func (q *Queue) Update(ctx context.Context, old, pod *v1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.gated[pod.UID] != nil {
		q.gated[pod.UID] = pod
	} else if ready := q.ready.byUID[pod.UID]; ready != nil {
		ready.pod = pod
	} else {
		q.SchedulingQueue.Update(ctx, old, pod)
	}
}

// Delete implements queue.SchedulingQueue.
func (q *Queue) Delete(logger klog.Logger, pod *v1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.gated, pod.UID)
	delete(q.ready.byUID, pod.UID)
	q.SchedulingQueue.Delete(logger, pod)
}

// Gate ends a pod's scheduling cycle and takes it out of the inner queue. It returns
// the pod's latest version, or nil if the pod is gone or bound.
func (q *Queue) Gate(logger klog.Logger, pod *v1.Pod) *v1.Pod {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.Done(pod.UID)
	pod = q.gatekeeper.Pending(pod)
	if pod != nil {
		q.SchedulingQueue.Delete(logger, pod) // An update since a failed binding has put it there.
		delete(q.ready.byUID, pod.UID)
		q.gated[pod.UID] = pod
	}
	return pod
}

// Admit moves pods to the active queue, whether they are gated or elsewhere in the inner queue.
func (q *Queue) Admit(logger klog.Logger, pods []*v1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.needsResort = q.needsResort || len(pods) > 1
	q.admit(logger, pods)
}

func (q *Queue) admit(logger klog.Logger, pods []*v1.Pod) {
	queued := map[string]*v1.Pod{}
	for _, pod := range pods {
		if gated := q.gated[pod.UID]; gated != nil {
			delete(q.gated, pod.UID)
			q.SchedulingQueue.Add(klog.NewContext(context.Background(), logger), gated)
		} else if q.ready.byUID[pod.UID] == nil {
			queued[string(pod.UID)] = pod
		}
	}
	if len(queued) > 0 {
		q.Activate(logger, queued)
	}
}

// MoveAllToActiveOrBackoffQueue implements queue.SchedulingQueue.
func (q *Queue) MoveAllToActiveOrBackoffQueue(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any, preCheck queue.PreEnqueueCheck) {
	if woken := q.gatekeeper.Woken(logger, event, oldObj, newObj); len(woken) > 0 || q.order != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.needsResort = true
		q.admit(logger, woken)
	}
	q.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, oldObj, newObj, preCheck)
	if q.order != nil {
		q.skipBackoff(logger, event)
	}
}

// Pop implements queue.SchedulingQueue. Of the pods that were woken together, the first
// in the queue's order must get the freed room. So a member that was popped too early is put back.
func (q *Queue) Pop(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	if q.order != nil {
		return q.popInOrder(logger)
	}
	entity, err := q.SchedulingQueue.Pop(logger)
	if info, ok := entity.(*framework.QueuedPodInfo); ok && err == nil && q.putBack(logger, info.Pod) {
		return q.SchedulingQueue.Pop(logger)
	}
	return entity, err
}

func (q *Queue) putBack(logger klog.Logger, pod *v1.Pod) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	needsResort := q.needsResort
	q.needsResort = false
	if !needsResort || !q.gatekeeper.IsMember(pod) {
		return false
	}
	pod = q.gatekeeper.Pending(pod)
	if pod == nil {
		return false
	}
	q.Done(pod.UID)
	q.SchedulingQueue.Add(klog.NewContext(context.Background(), logger), pod)
	return true
}
