package job

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/gang"
)

func TestRestartInfo(t *testing.T) {
	const (
		ignore = "{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}"
		fatal  = "{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}"
	)
	rules := func(list string) string { return "spec: {backoffLimit: 6, podFailurePolicy: {rules: [" + list + "]}}" }
	for name, tc := range map[string]struct {
		job  string
		want gang.RestartInfo
	}{
		"failures use up the retries":    {"{spec: {backoffLimit: 6}, status: {failed: 2}}", gang.RestartInfo{Limited: true, Retries: 4}},
		"so do those not yet counted":    {"{spec: {backoffLimit: 6}, status: {uncountedTerminatedPods: {failed: [a]}}}", gang.RestartInfo{Limited: true, Retries: 5}},
		"disruptions are ignored":        {rules(ignore + ", " + fatal), gang.RestartInfo{}},
		"a kill fails the Job first":     {rules(fatal + ", " + ignore), gang.RestartInfo{Limited: true}},
		"another exit code is fatal":     {rules("{action: FailJob, onExitCodes: {operator: In, values: [42]}}"), gang.RestartInfo{Limited: true, Retries: 6}},
		"the index has a try left":       {"spec: {backoffLimit: 9, backoffLimitPerIndex: 2}", gang.RestartInfo{Limited: true, Retries: 9}},
		"the index is on its last try":   {"spec: {backoffLimit: 9, backoffLimitPerIndex: 1}", gang.RestartInfo{Limited: true}},
		"some of the Job's work is done": {"{spec: {backoffLimit: 1}, status: {succeeded: 1}}", gang.RestartInfo{Limited: true, Retries: 1, Finishing: true}},
	} {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict([]byte(tc.job), &job); err != nil {
			t.Fatal(err)
		}
		pod := &v1.Pod{}
		pod.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: "1"}
		if tc.want.Limited {
			tc.want.Remedy = ignoreEvictions
		}
		if got := restartInfo(&job, pod); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
