package manifest

import (
	"math"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestNoCountGetsPastTheLimitOfPods(t *testing.T) {
	e := &expander{Expansion: Expansion{Pods: []*v1.Pod{{}}}}
	template := &v1.PodTemplateSpec{Spec: v1.PodSpec{Containers: []v1.Container{{}}}}
	err := e.makePods(&v1.Pod{}, "worker", math.MaxInt, template, func(int, *v1.Pod) { t.Fatal("pods are being made") })
	if err == nil || !strings.Contains(err.Error(), "a manifest may have") {
		t.Errorf("the error is %v", err)
	}
}
