package gang

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestOnlyPodsThatMayBeIndependentAreAdvisedToOptOut(t *testing.T) {
	const advice = "if its pods can work without each other, label the Job muster.dev/min-count=1"
	asking := func(name v1.ResourceName) *v1.Pod {
		requests := v1.ResourceList{name: resource.MustParse("1")}
		return &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}}}
	}
	cpu, gpu := asking(v1.ResourceCPU), asking("nvidia.com/gpu")
	claiming := &v1.Pod{Spec: v1.PodSpec{ResourceClaims: []v1.PodResourceClaim{{Name: "gpu"}}}}
	ranked := func(d *Declaration) { d.MemberRank.Known = true }
	for name, tc := range map[string]struct {
		change func(*Declaration)
		member *v1.Pod
		want   string
	}{
		"GPUs without ranks":    {func(*Declaration) {}, gpu, ""},
		"ranks without devices": {ranked, cpu, advice},
		"keys on the pods":      {func(d *Declaration) { d.KeysOnPods = true }, cpu, "if its pods can work without each other, label them muster.dev/min-count=1"},
		"ranks with GPUs":       {ranked, gpu, ""},
		"ranks with claims":     {ranked, claiming, ""},
		"a gang by request":     {func(d *Declaration) { d.Inferred = false }, cpu, ""},
		"all or nothing":        {func(d *Declaration) { d.Inseparable = true }, cpu, ""},
		"a topology":            {func(d *Declaration) { d.Topology.Preferred = "rack" }, cpu, ""},
		"roles":                 {func(d *Declaration) { d.Roles = []Part{{Name: "head"}} }, cpu, ""},
	} {
		d := Declaration{Gang: ID{Ref: Ref{Kind: "Job", Name: "sweep"}}, Inferred: true}
		tc.change(&d)
		if got := d.OptOutAdvice(tc.member); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
