package lobby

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

// strict takes every pod for a member that must wait.
type strict struct{ Doorman }

func (strict) Admits(*v1.Pod) bool         { return false }
func (strict) IsMember(*v1.Pod) bool       { return true }
func (strict) Pending(pod *v1.Pod) *v1.Pod { return pod }

// eager is a queue from which the scheduler takes a pod as soon as the first has entered.
type eager struct {
	queue.SchedulingQueue
	taken framework.QueuedEntityInfo
}

func (q *eager) Pop(logger klog.Logger) (framework.QueuedEntityInfo, error) {
	if taken := q.taken; taken != nil {
		q.taken = nil
		return taken, nil
	}
	return q.SchedulingQueue.Pop(logger)
}

func newLobby(t *testing.T, pods ...*v1.Pod) (*Lobby, *eager) {
	metrics.Register()
	q := &eager{SchedulingQueue: queue.NewTestQueue(t.Context(), func(a, b fwk.QueuedEntityInfo) bool { return a.GetPriority() > b.GetPriority() })}
	l := New(q, strict{})
	for _, pod := range pods {
		l.Add(t.Context(), pod)
	}
	return l, q
}

func pod(name string, priority int32) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{Priority: &priority}}
}

func TestMemberThatGotAheadOfThoseWokenWithItIsPutBack(t *testing.T) {
	logger, low, medium, high := klog.Background(), pod("low", 0), pod("medium", 1), pod("high", 2)
	l, q := newLobby(t, low, medium, high)
	l.Call(logger, []*v1.Pod{low})
	q.taken, _ = q.SchedulingQueue.Pop(logger)
	l.Call(logger, []*v1.Pod{medium, high})
	for _, want := range []string{"high", "medium", "low"} {
		if got, err := l.Pop(logger); err != nil || got.GetName() != want {
			t.Fatalf("got %s and %v, want %s", got.GetName(), err, want)
		}
	}
}

func TestEachPodIsInOnePlace(t *testing.T) {
	logger, member := klog.Background(), pod("member", 0)
	for name, tc := range map[string]struct {
		then           func(l *Lobby)
		parked, queued int
	}{
		"updated":      {func(l *Lobby) { l.Update(t.Context(), member, member) }, 1, 0},
		"called twice": {func(l *Lobby) { l.Call(logger, []*v1.Pod{member, member}) }, 0, 1},
		"deleted, and then called": {func(l *Lobby) {
			l.Delete(logger, member)
			l.Call(logger, []*v1.Pod{member})
		}, 0, 0},
		"parked while the queue has it": {func(l *Lobby) {
			l.Call(logger, []*v1.Pod{member})
			l.Park(logger, member)
		}, 1, 0},
	} {
		l, _ := newLobby(t, member)
		tc.then(l)
		if queued, _ := l.PendingPods(); l.Parked() != tc.parked || len(queued) != tc.queued {
			t.Errorf("%s: %d pods are parked and %d queued, want %d and %d", name, l.Parked(), len(queued), tc.parked, tc.queued)
		}
	}
}
