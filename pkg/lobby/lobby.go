// Package lobby keeps members out of the scheduling queue until it is their turn.
// The queue walks all its waiting pods at every event, and each binding is one.
package lobby

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Doorman knows the members. Its methods must not call the Lobby.
type Doorman interface {
	// Admits reports whether a pod may enter the queue, and IsMember whether it has a gang.
	Admits(pod *v1.Pod) bool
	IsMember(pod *v1.Pod) bool
	// Pending returns the latest version of a pod, or nil if it is gone or bound.
	Pending(pod *v1.Pod) *v1.Pod
	// Woken returns the members whose turn has come with an event.
	Woken(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any) []*v1.Pod
}

// Lobby is a scheduling queue with a waiting room. Only Call, or an event
// for which the Doorman wakes it, gets a pod out of there.
type Lobby struct {
	queue.SchedulingQueue
	doorman Doorman

	// mu is taken before the queue's lock, and makes a move between the two one step.
	mu     sync.Mutex
	parked map[types.UID]*v1.Pod
	// rushed is set when several pods have entered one by one, so that the first may be taken out of turn.
	rushed bool
}

// New puts a waiting room before a queue.
func New(q queue.SchedulingQueue, doorman Doorman) *Lobby {
	return &Lobby{SchedulingQueue: q, doorman: doorman, parked: map[types.UID]*v1.Pod{}}
}

// Parked returns the number of pods in the waiting room.
func (l *Lobby) Parked() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.parked)
}

// Add implements queue.SchedulingQueue.
func (l *Lobby) Add(ctx context.Context, pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.doorman.Admits(pod) {
		l.SchedulingQueue.Add(ctx, pod)
	} else {
		l.parked[pod.UID] = pod
	}
}

// Update implements queue.SchedulingQueue.
func (l *Lobby) Update(ctx context.Context, old, pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.parked[pod.UID] != nil {
		l.parked[pod.UID] = pod
	} else {
		l.SchedulingQueue.Update(ctx, old, pod)
	}
}

// Delete implements queue.SchedulingQueue.
func (l *Lobby) Delete(logger klog.Logger, pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.parked, pod.UID)
	l.SchedulingQueue.Delete(logger, pod)
}

// Park ends a pod's scheduling cycle in the waiting room. It returns the pod's latest version, or nil.
func (l *Lobby) Park(logger klog.Logger, pod *v1.Pod) *v1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Done(pod.UID)
	pod = l.doorman.Pending(pod)
	if pod != nil {
		l.SchedulingQueue.Delete(logger, pod) // An update since a failed binding has put it there.
		l.parked[pod.UID] = pod
	}
	return pod
}

// Call moves pods to the active queue, from the waiting room or from elsewhere in the queue.
func (l *Lobby) Call(logger klog.Logger, pods []*v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rushed = l.rushed || len(pods) > 1
	l.call(logger, pods)
}

func (l *Lobby) call(logger klog.Logger, pods []*v1.Pod) {
	queued := map[string]*v1.Pod{}
	for _, pod := range pods {
		if parked := l.parked[pod.UID]; parked != nil {
			delete(l.parked, pod.UID)
			l.SchedulingQueue.Add(klog.NewContext(context.Background(), logger), parked)
		} else {
			queued[string(pod.UID)] = pod
		}
	}
	if len(queued) > 0 {
		l.Activate(logger, queued)
	}
}

// MoveAllToActiveOrBackoffQueue implements queue.SchedulingQueue.
func (l *Lobby) MoveAllToActiveOrBackoffQueue(logger klog.Logger, event fwk.ClusterEvent, oldObj, newObj any, preCheck queue.PreEnqueueCheck) {
	if woken := l.doorman.Woken(logger, event, oldObj, newObj); len(woken) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.rushed = true
		l.call(logger, woken)
	}
	l.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, oldObj, newObj, preCheck)
}

// Pop implements queue.SchedulingQueue. Freed room must go to the first in line
// among all who were woken with it, so a member that got ahead of them is put back.
func (l *Lobby) Pop(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	entity, err := l.SchedulingQueue.Pop(logger)
	if info, ok := entity.(*framework.QueuedPodInfo); ok && err == nil && l.putBack(logger, info.Pod) {
		return l.SchedulingQueue.Pop(logger)
	}
	return entity, err
}

func (l *Lobby) putBack(logger klog.Logger, pod *v1.Pod) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	rushed := l.rushed
	l.rushed = false
	if !rushed || !l.doorman.IsMember(pod) {
		return false
	}
	pod = l.doorman.Pending(pod)
	if pod == nil {
		return false
	}
	l.Done(pod.UID)
	l.SchedulingQueue.Add(klog.NewContext(context.Background(), logger), pod)
	return true
}
