package jobset

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/gang"
)

func TestOnlyJobsThatMustRunBesideAStageAreExpected(t *testing.T) {
	job := func(name string, dependencies ...string) string {
		for i, d := range dependencies {
			other, status, _ := strings.Cut(d, " ")
			dependencies[i] = fmt.Sprintf("{name: %s, status: %s}", other, status)
		}
		return fmt.Sprintf("{name: %s, dependsOn: [%s]}", name, strings.Join(dependencies, ", "))
	}
	for name, test := range map[string]struct {
		order string
		jobs  []string
		// want has what each job expects.
		want string
	}{
		"one stage":              {"", []string{job("a"), job("b")}, "a: b:"},
		"a chain":                {"", []string{job("a"), job("b", "a Ready"), job("c", "b Ready")}, "a:bc b:c c:"},
		"in order":               {"InOrder", []string{job("a"), job("b"), job("c")}, "a:bc b:c c:"},
		"one after another":      {"", []string{job("a"), job("b", "a Complete"), job("c", "b Ready")}, "a: b:c c:"},
		"beside another's first": {"", []string{job("a"), job("b"), job("c", "b Ready")}, "a:c b:c c:"},
		"ready and complete":     {"", []string{job("a"), job("b"), job("c", "a Ready", "b Complete")}, "a: b: c:"},
		"complete by then":       {"", []string{job("a"), job("b", "a Complete"), job("c", "a Complete", "b Ready")}, "a: b:c c:"},
	} {
		var set jobSet
		manifest := fmt.Sprintf("spec: {startupPolicy: {startupPolicyOrder: %q}, replicatedJobs: [%s]}", test.order, strings.Join(test.jobs, ", "))
		if err := yaml.Unmarshal([]byte(manifest), &set); err != nil {
			t.Fatal(err)
		}
		var got []string
		for i, job := range set.Spec.ReplicatedJobs {
			expected := job.Name + ":"
			for _, e := range newRun(&set, gang.Ref{}, "").laterStages(i) {
				expected += e.Set
			}
			got = append(got, expected)
		}
		if got := strings.Join(got, " "); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}
