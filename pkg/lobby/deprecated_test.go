package lobby

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

type stillPending struct{ Doorman }

func (stillPending) Pending(pod *v1.Pod) *v1.Pod { return pod }

func TestDeprecatedNamesWork(t *testing.T) {
	metrics.Register()
	l := New(queue.NewTestQueue(t.Context(), func(_, _ fwk.QueuedEntityInfo) bool { return false }), stillPending{})
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "member", UID: "member"}}
	if l.Park(klog.Background(), pod); l.Parked() != 1 {
		t.Errorf("%d pods are gated, want 1", l.Parked())
	}
	l.Call(klog.Background(), []*v1.Pod{pod})
	if queued, _ := l.PendingPods(); l.Parked() != 0 || len(queued) != 1 {
		t.Errorf("%d pods are gated and %d queued, want 0 and 1", l.Parked(), len(queued))
	}
}
