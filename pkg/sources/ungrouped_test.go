package sources

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"muster.dev/muster/pkg/gang"
)

func TestAdviceForAnUnknownOwner(t *testing.T) {
	const (
		pods    = "template: {spec: {containers: []}}"
		roles   = "roles: {a: {replicas: 1, " + pods + "}, b: {replicas: 4, " + pods + "}}"
		unknown = "muster.dev/gang=train muster.dev/min-count=<the number of pods>."
	)
	for name, c := range map[string]struct {
		owner string
		onPod map[string]string
		// The advice must be empty if labels is.
		sign, labels string
	}{
		"nothing":                {owner: "{spec: {" + roles + "}}"},
		"a disruption budget":    {owner: "{spec: {podDisruptionBudget: {minAvailable: 2}}}"},
		"an empty policy":        {owner: "{spec: {runPolicy: {schedulingPolicy: {}}}}"},
		"the basic policy":       {owner: "{spec: {scheduling: {schedulingPolicy: {basic: {}}}}}"},
		"an opt-out":             {owner: `{metadata: {labels: {muster.dev/min-count: "1"}}, spec: {minAvailable: 3}}`},
		"a spec of another type": {owner: "{spec: text}"},

		"a run policy": {"{spec: {runPolicy: {schedulingPolicy: {minAvailable: 3}}, " + roles + "}}", nil,
			"spec.runPolicy.schedulingPolicy", "muster.dev/gang=train muster.dev/min-count=3."},
		"a policy without a size":   {"{spec: {podGroupPolicy: {coscheduling: {}}, " + roles + "}}", nil, "spec.podGroupPolicy", "muster.dev/min-count=5."},
		"a template without a size": {"{spec: {schedulingPolicy: Gang, tasks: [{replicas: 2, " + pods + "}, {" + pods + "}]}}", nil, "spec.schedulingPolicy", unknown},
		"an absurd size":            {"{spec: {minAvailable: -7}}", nil, "spec.minAvailable", unknown},
		"keys as people type them": {`{metadata: {annotations: {Muster.dev/Min-Count: " ALL ", muster.dev/gang: big, muster.dev/disruption: all,
			muster.dev/required-topology: example.com/rack}}, spec: {` + roles + "}}", nil, "muster.dev/min-count",
			"muster.dev/gang=big muster.dev/min-count=5 muster.dev/disruption=all, and the annotation muster.dev/required-topology=example.com/rack."},
		"a name that is no label": {`{metadata: {annotations: {muster.dev/gang: "a b\n%s"}}}`, nil, "muster.dev/gang", unknown},
		"a key on the pods of an unread owner": {"", map[string]string{"gang.scheduling.koordinator.sh/min-available": "8"},
			"their gang.scheduling.koordinator.sh/min-available", "muster.dev/gang=train muster.dev/min-count=8."},
	} {
		t.Run(name, func(t *testing.T) {
			var owner *unstructured.Unstructured
			if c.owner != "" {
				owner = &unstructured.Unstructured{}
				if err := yaml.Unmarshal([]byte(c.owner), &owner.Object); err != nil {
					t.Fatal(err)
				}
			}
			u := Ungrouped{Owner: gang.Ref{Kind: "Run", Name: "train"}, pod: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: c.onPod}}}
			if got := u.Advice(owner); (got == "") != (c.labels == "") || !strings.Contains(got, c.sign) || !strings.Contains(got, c.labels) {
				t.Errorf("got %q, want %q and %q", got, c.sign, c.labels)
			}
		})
	}
}
