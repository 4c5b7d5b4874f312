package gatedqueue

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// closedGate takes every pod for a member that must wait.
type closedGate struct{ Gatekeeper }

func (closedGate) Admits(*v1.Pod) bool         { return false }
func (closedGate) IsMember(*v1.Pod) bool       { return true }
func (closedGate) Pending(pod *v1.Pod) *v1.Pod { return pod }

// racingQueue is a queue from which the scheduler takes a pod as soon as the first has entered.
type racingQueue struct {
	queue.SchedulingQueue
	taken framework.QueuedEntityInfo
}

func (inner *racingQueue) Pop(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	if taken := inner.taken; taken != nil {
		inner.taken = nil
		return taken, nil
	}
	return inner.SchedulingQueue.Pop(logger)
}

func newQueue(t *testing.T, pods ...*v1.Pod) (*Queue, *racingQueue) {
	metrics.Register()
	inner := &racingQueue{SchedulingQueue: queue.NewTestQueue(t.Context(), func(a, b fwk.QueuedEntityInfo) bool { return a.GetPriority() > b.GetPriority() })}
	q := New(inner, closedGate{})
	for _, pod := range pods {
		q.Add(t.Context(), pod)
	}
	return q, inner
}

func pod(name string, priority int32) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{Priority: &priority}}
}

func TestMemberThatWasPoppedBeforeThoseWokenWithItIsPutBack(t *testing.T) {
	logger, low, medium, high := klog.Background(), pod("low", 0), pod("medium", 1), pod("high", 2)
	q, inner := newQueue(t, low, medium, high)
	q.Admit(logger, []*v1.Pod{low})
	inner.taken, _ = inner.SchedulingQueue.Pop(logger)
	q.Admit(logger, []*v1.Pod{medium, high})
	for _, want := range []string{"high", "medium", "low"} {
		if got, err := q.Pop(logger); err != nil || got.GetName() != want {
			t.Fatalf("got %s and %v, want %s", got.GetName(), err, want)
		}
	}
}

func TestEachPodIsInOnePlace(t *testing.T) {
	logger, member := klog.Background(), pod("member", 0)
	for name, tc := range map[string]struct {
		then          func(q *Queue)
		gated, queued int
	}{
		"updated":        {func(q *Queue) { q.Update(t.Context(), member, member) }, 1, 0},
		"admitted twice": {func(q *Queue) { q.Admit(logger, []*v1.Pod{member, member}) }, 0, 1},
		"deleted, and then admitted": {func(q *Queue) {
			q.Delete(logger, member)
			q.Admit(logger, []*v1.Pod{member})
		}, 0, 0},
		"gated while the queue has it": {func(q *Queue) {
			q.Admit(logger, []*v1.Pod{member})
			q.Gate(logger, member)
		}, 1, 0},
	} {
		q, _ := newQueue(t, member)
		tc.then(q)
		if queued, _ := q.PendingPods(); q.Len() != tc.gated || len(queued) != tc.queued {
			t.Errorf("%s: %d pods are gated and %d queued, want %d and %d", name, q.Len(), len(queued), tc.gated, tc.queued)
		}
	}
}
