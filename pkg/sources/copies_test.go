package sources

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

func TestObjectThatTheUserEditsWins(t *testing.T) {
	lws := gang.Ref{APIVersion: "leaderworkerset.x-k8s.io/v1", Kind: "LeaderWorkerSet"}
	rayJob, rayService := gang.Ref{APIVersion: "ray.io/v1", Kind: "RayJob"}, gang.Ref{APIVersion: "ray.io/v1", Kind: "RayService"}
	trainJob := gang.Ref{APIVersion: "trainer.kubeflow.org/v1alpha1", Kind: "TrainJob"}
	jobSet := gang.Ref{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet"}
	with := func(value string) metav1.ObjectMeta {
		if value == "" {
			return metav1.ObjectMeta{}
		}
		return metav1.ObjectMeta{Labels: keys{gang.KeyMinCount: value}}
	}
	for name, tc := range map[string]struct {
		kind                     gang.Ref
		pod, child, parent, want string
		childEdited              bool
	}{
		"a key is corrected on a LeaderWorkerSet": {kind: lws, child: "9", parent: "2", want: "2"},
		"on a RayJob":                              {kind: rayJob, child: "9", parent: "2", want: "2"},
		"on a RayService":                          {kind: rayService, child: "9", parent: "2", want: "2"},
		"a key is removed, and its copy stays":     {kind: rayJob, child: "9"},
		"the user labels the child":                {kind: rayJob, child: "1", childEdited: true, parent: "2", want: "1"},
		"the pod template comes first":             {kind: lws, pod: "3", child: "9", parent: "2", want: "3"},
		"a TrainJob overrules its runtime":         {kind: trainJob, child: "9", parent: "2", want: "2"},
		"whose key applies otherwise":              {kind: trainJob, child: "9", want: "9"},
		"a Job template's key is no copy":          {kind: jobSet, child: "9", parent: "2", want: "9"},
		"a kind of the same name in another group": {kind: gang.Ref{APIVersion: "example.com/v1", Kind: "RayJob"}, child: "9", parent: "2", want: "9"},
	} {
		t.Run(name, func(t *testing.T) {
			child, parent := with(tc.child), with(tc.parent)
			key := fmt.Sprintf(`"f:labels":{"f:%s":{}}`, gang.KeyMinCount)
			managers := []string{key + `,"f:ownerReferences":{}`}
			if tc.childEdited {
				managers = []string{`"f:ownerReferences":{}`, key}
			}
			for _, fields := range managers {
				child.ManagedFields = append(child.ManagedFields, metav1.ManagedFieldsEntry{FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{` + fields + `}}`)})
			}
			q := Query{Pod: &v1.Pod{ObjectMeta: with(tc.pod)}, Owner: &Owner{Object: &child, Above: &Owner{Ref: tc.kind, Object: &parent}}}
			if got, err := q.Value(gang.KeyMinCount); got != tc.want || err != nil {
				t.Errorf("got %q, error %v; want %q", got, err, tc.want)
			}
		})
	}
}
