package builtin

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"muster.dev/muster/pkg/gang"
)

func keyed(count int, value any) map[string]any {
	m := map[string]any{}
	for i := range count {
		m[fmt.Sprint("r", i)] = value
	}
	return m
}

func listed(count int, nameField string, fields map[string]any) (list []any) {
	for name := range keyed(count, nil) {
		item := map[string]any{nameField: name}
		for key, value := range fields {
			item[key] = value
		}
		list = append(list, item)
	}
	return list
}

func TestEveryDialectIsRefusedPastALimit(t *testing.T) {
	type set = map[string]any
	const (
		over, most   = int64(gang.MaxMinimum + 1), int64(math.MaxInt32)
		tooManyPods  = "needs more than 100000 pods"
		tooManyRoles = "1001 roles; the limit is 1000"
		tooLong      = "more than 253 characters"
	)
	long := strings.Repeat("x", 100_000)
	for name, tc := range map[string]struct {
		example string
		set     set
		says    string
	}{
		"a native minimum":         {"composite", set{"PodGroup/spec/schedulingPolicy/gang/minCount": over}, "from 1 to 100000"},
		"a composite's minimum":    {"composite", set{"CompositePodGroup/spec/schedulingPolicy/gang/minGroupCount": most}, "from 1 to 10000"},
		"a template's minimum":     {"workload", set{"Workload/spec/podGroupTemplates/schedulingPolicy/gang/minCount": over, "Job/spec/parallelism": over}, "from 1 to 100000"},
		"a negative minMember":     {"spark", set{"PodGroup/spec/minMember": int64(-3)}, "minMember is -3"},
		"a minMember that wraps":   {"volcano", set{"PodGroup/spec/minMember": int64(1<<32 + 2)}, "4294967298"},
		"a total that overflows":   {"spark", set{"PodGroup/spec/minResources/cpu": "9E"}, "from 0 to 1P"},
		"a huge exponent":          {"spark", set{"PodGroup/spec/minResources/cpu": "1e999999999"}, "exponent of at most 2 digits"},
		"a tiny exponent":          {"volcano", set{"PodGroup/spec/minResources/cpu": "1e-999999999"}, "exponent of at most 2 digits"},
		"an endless amount":        {"spark", set{"PodGroup/spec/minResources/cpu": strings.Repeat("9", 100_000)}, "at most 64 characters"},
		"many resources":           {"spark", set{"PodGroup/spec/minResources": keyed(101, "1")}, "101 resources; the limit is 100"},
		"Volcano's tasks":          {"volcano", set{"PodGroup/spec/minTaskMember": keyed(1001, int64(0))}, tooManyRoles},
		"the name of a group":      {"volcano", set{"Pod/metadata/annotations/scheduling.k8s.io/group-name": long}, tooLong},
		"a Job":                    {"job", set{"Job/spec/parallelism": most, "Job/spec/completions": most}, tooManyPods},
		"a Deployment":             {"deployment", set{"Deployment/spec/replicas": over}, tooManyPods},
		"a JobSet's Jobs":          {"jobset", set{"JobSet/spec/replicatedJobs": listed(1001, "name", nil)}, tooManyRoles},
		"a JobSet's size":          {"jobset", set{"JobSet/spec/replicatedJobs/replicas": most, "JobSet/spec/replicatedJobs/template/spec/parallelism": most}, tooManyPods},
		"a LeaderWorkerSet's size": {"leaderworkerset", set{"Pod/metadata/annotations/leaderworkerset.sigs.k8s.io/size": fmt.Sprint(math.MaxInt64)}, tooManyPods},
		"an MPIJob's roles":        {"mpijob", set{"MPIJob/spec/mpiReplicaSpecs": keyed(1001, set{})}, tooManyRoles},
		"a PyTorchJob's size":      {"pytorchjob", set{"PyTorchJob/spec/pytorchReplicaSpecs/Master/replicas": most}, tooManyPods},
		"Ray's groups":             {"ray", set{"RayCluster/spec/workerGroupSpecs": listed(1000, "groupName", nil)}, tooManyRoles},
		"the name of a role":       {"ray", set{"RayCluster/spec/workerGroupSpecs/groupName": long}, tooLong},
		"Ray's size, which wraps": {
			"ray", set{"RayCluster/spec/workerGroupSpecs": listed(16, "groupName", set{"minReplicas": int64(1 << 30), "numOfHosts": int64(1 << 30)})}, tooManyPods,
		},
		"Kueue's pod sets":       {"kueue", set{"Workload/spec/podSets": listed(1001, "name", nil)}, tooManyRoles},
		"Kueue's admission":      {"kueue", set{"Workload/status/admission/podSetAssignments/count": most}, tooManyPods},
		"the name of a Workload": {"kueue", set{"Pod/metadata/annotations/kueue.x-k8s.io/pod-group-name": long, "Pod/metadata/annotations/kueue.x-k8s.io/workload": long}, tooLong},
	} {
		t.Run(name, func(t *testing.T) {
			s := load(t, tc.example)
			for _, f := range s.fields() {
				if value, changed := tc.set[f.path]; changed {
					f.set(value)
					// The items of a list have the path of the list.
					if _, isList := value.([]any); isList {
						delete(tc.set, f.path)
					}
				}
			}
			gangs := s.resolveGangs(t, namespace)
			if len(gangs) == 0 {
				t.Error("the pods have no gang")
			}
			for _, g := range gangs {
				tally := g.Tally()
				if message := tally.Wait.MemberMessage(tally.Declaration); tally.Wait.Reason != gang.InvalidValue || !strings.Contains(message, tc.says) {
					t.Errorf("want InvalidValue and %q, got %s: %.500s", tc.says, tally.Wait.Reason, message)
				}
			}
		})
	}
}

func TestChainOfOwnersHasALimit(t *testing.T) {
	chain := func(length int) (jobs objects) {
		jobs = objects{trainJob(2, 2)}
		for i := range length - 1 {
			above := build(trainJob(1, 1), "batch/v1", "Job", fmt.Sprint("above", i), nil)
			ownedBy(above)(jobs[i])
			jobs = append(jobs, above)
		}
		return jobs
	}
	const refusal = "more than 8 deep, or form a cycle"
	runCases(t, map[string]testCase{
		"at the limit":           {given: chain(8), pod: pod(ofTrain), gang: trainID, min: gang.All, inferred: true},
		"past it":                {given: chain(9), pod: pod(ofTrain), gang: trainID, reason: gang.InvalidValue, says: refusal},
		"a Job that owns itself": {given: objects{trainJob(2, 2, ofTrain)}, pod: pod(ofTrain), gang: trainID, reason: gang.InvalidValue, says: refusal},
	})
}
