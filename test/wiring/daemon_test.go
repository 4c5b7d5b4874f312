package wiring

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/arbiter"
)

func TestIsDaemon(t *testing.T) {
	ownedBy := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", Controller: new(true)}}}
	}
	for name, test := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"no owner":   {},
		"ReplicaSet": {meta: ownedBy("ReplicaSet")},
		"DaemonSet":  {meta: ownedBy("DaemonSet"), want: true},
		"static pod": {meta: metav1.ObjectMeta{Annotations: map[string]string{v1.MirrorPodAnnotationKey: "hash"}}, want: true},
	} {
		if got := arbiter.IsDaemon(&v1.Pod{ObjectMeta: test.meta}); got != test.want {
			t.Errorf("%s: IsDaemon is %t, want %t", name, got, test.want)
		}
	}
}
