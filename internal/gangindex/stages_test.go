package gangindex

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

func TestInseparableStagesAreOneVictim(t *testing.T) {
	for name, test := range map[string]struct {
		separable string
		want      []string
		priority  int32
	}{
		"all of them":       {"", []string{"a", "b", "c"}, 7},
		"but for the first": {"a", []string{"b", "c"}, 0},
		"but for the last":  {"c", []string{"c"}, 0},
	} {
		f := newFixture(t)
		for stage, next := range map[string]string{"a": "b", "b": "c", "c": "missing", "other": "missing"} {
			f.groups[stage] = gang.Declaration{Gang: id(stage, ""), Min: 1, Inseparable: stage != test.separable, Expected: []gang.Expected{{Gang: id(next, "")}}}
			f.Put(pod(stage, in(stage), bound))
		}
		f.Put(pod("a", in("a"), bound, func(p *v1.Pod) { p.Spec.Priority = new(int32(7)) }))
		last := f.BoundPods([]*v1.Pod{pod("c", in("c"), bound)}, func(stage gang.ID) bool { return stage.Name == "b" })[0].Crew
		if got := names(last.Pods); !slices.Equal(got, test.want) || last.Size != len(got) || last.Priority != test.priority {
			t.Errorf("%s: got %v of priority %d, want %v of %d", name, got, last.Priority, test.want, test.priority)
		}
		for _, stage := range last.Stages() {
			if stage.Starting != (stage.ID.Name == "b") {
				t.Errorf("%s: %s is starting: %t", name, stage.ID, stage.Starting)
			}
		}
	}
}
