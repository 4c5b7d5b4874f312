package daemons

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRoomIsHeldOnlyForADaemonThatIsStillToCome(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent", UID: "1"}}
	set.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "gpu"}
	own := &v1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}}}}
	for name, test := range map[string]struct {
		age         time.Duration
		pool, taint string
		present     []*v1.Pod
		want        int
	}{
		"a new node":                       {age: period - time.Second, pool: "gpu", present: []*v1.Pod{{}}, want: 1},
		"an older node":                    {age: period, pool: "gpu"},
		"another pool":                     {pool: "cpu"},
		"its pod is there":                 {pool: "gpu", present: []*v1.Pod{own}},
		"a taint":                          {pool: "gpu", taint: "dedicated"},
		"a taint that all daemons may use": {pool: "gpu", taint: v1.TaintNodeUnschedulable, want: 1},
	} {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", CreationTimestamp: metav1.NewTime(now.Add(-test.age)), Labels: map[string]string{"pool": test.pool}}}
		if test.taint != "" {
			node.Spec.Taints = []v1.Taint{{Key: test.taint, Effect: v1.TaintEffectNoSchedule}}
		}
		if got := Holds(node, test.present, []*appsv1.DaemonSet{set}, now).Pods; len(got) != test.want {
			t.Errorf("%s: %d pods are held for, want %d", name, len(got), test.want)
		}
	}
}
