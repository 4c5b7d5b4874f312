package standin

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"muster.dev/muster/pkg/gang"
)

func TestReleasedFunctionsStillWork(t *testing.T) {
	cpus := func(n string) v1.ResourceList { return v1.ResourceList{v1.ResourceCPU: resource.MustParse(n)} }
	driver := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpus("2")}}}}}

	owed := Remainder(cpus("8"), []*v1.Pod{driver})
	if got := Describe(owed); got != "cpu: 6" {
		t.Errorf("beside the driver %q is left, want 6 CPUs", got)
	}
	placeholders := For(driver, owed)
	if len(placeholders) != 3 || !Is(placeholders[0]) || Is(driver) {
		t.Fatalf("the placeholders are %v, want three of the driver's size", placeholders)
	}
	if served := Served(placeholders, cpus("4"), nil); len(served) != 1 {
		t.Errorf("%d placeholders are no longer needed, want 1", len(served))
	}
	tally := gang.Tally{Goal: &gang.Goal{Need: 1}, Declaration: gang.Declaration{Room: cpus("8")}}
	if goal, pending := Join(tally, []*v1.Pod{driver}); goal.Least() != 4 || len(pending) != 4 {
		t.Errorf("the goal needs %d of %d pods, want 4 of 4", goal.Least(), len(pending))
	}
}
