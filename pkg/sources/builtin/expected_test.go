package builtin

import (
	"fmt"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/gang"
)

// Each of these is a workload and its driver. The words in capitals are filled in from the fields of staged.
const (
	stagedJobSet = `
- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  metadata: {name: set, labels: {OWNER}}
  spec:
    replicatedJobs:
    - {name: driver}
    - {name: workers, dependsOn: [{name: driver, status: Ready}], template: {metadata: {labels: {JOB}}, spec: {parallelism: 16, template: LATER}}}
    MORE
- {apiVersion: batch/v1, kind: Job, metadata: {name: driver, ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set, uid: set, controller: true}]}}
- {kind: Pod, metadata: {labels: {jobset.sigs.k8s.io/replicatedjob-name: driver, FIRST}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: driver, uid: driver, controller: true}]}}`
	stagedLeader = `
- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  metadata: {name: lws, labels: {OWNER}}
  spec: {startupPolicy: LeaderReady, leaderWorkerTemplate: {workerTemplate: LATER, MORE}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: leaders, ownerReferences: [{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: lws, uid: lws, controller: true}]}}
- kind: Pod
  metadata:
    labels: {leaderworkerset.sigs.k8s.io/worker-index: "0", FIRST}
    annotations: {leaderworkerset.sigs.k8s.io/size: "SIZE"}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: leaders, uid: leaders, controller: true}]`
	stagedMPIJob = `
- apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  metadata: {name: mpi, labels: {OWNER}}
  spec: {launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {template: LATER}, Worker: {replicas: 2}}}
- {kind: Pod, metadata: {labels: {training.kubeflow.org/job-role: worker, FIRST}, ownerReferences: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mpi, uid: mpi, controller: true}]}}`
	stagedRayJob = `
- {apiVersion: ray.io/v1, kind: RayJob, metadata: {name: job, labels: {OWNER}}, spec: {submitterPodTemplate: LATER}}
- {apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: ray, ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: job, uid: job, controller: true}]}}
- {kind: Pod, metadata: {labels: {ray.io/group: headgroup, FIRST}, ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: ray, controller: true}]}}`
	stagedSpark = `
- {apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: pi, labels: {OWNER}}, spec: {executor: {instances: 3, template: LATER}}}
- {kind: Pod, metadata: {labels: {spark-role: driver, FIRST}, ownerReferences: [{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, name: pi, uid: pi, controller: true}]}}`
)

var stagedKinds = map[string]string{"JobSet": stagedJobSet, "LeaderWorkerSet": stagedLeader, "MPIJob": stagedMPIJob, "RayJob": stagedRayJob, "Spark": stagedSpark}

// staged fills in one of the workloads above.
type staged struct {
	// These are the labels of the workload, its driver, the later pods and their Job.
	owner, first, later, job string
	// laterSpec has fields of the later pods' spec, and more has some of the workload's. objects are beside it.
	laterSpec, more, objects string
	size                     int
}

func (s staged) driver(t *testing.T, workload string) gang.Declaration {
	t.Helper()
	later := fmt.Sprintf("{metadata: {labels: {%s}}, spec: {schedulerName: muster, containers: [{name: main}], %s}}", s.later, s.laterSpec)
	fill := strings.NewReplacer("OWNER", s.owner, "FIRST", s.first, "LATER", later, "JOB", s.job, "MORE", s.more, "SIZE", fmt.Sprint(max(s.size, 2)))
	text, err := yaml.YAMLToJSON([]byte(fill.Replace(workload) + s.objects))
	must(t, err)
	var objects example
	must(t, utiljson.Unmarshal(text, &objects))
	for _, g := range objects.resolveGangs(t, namespace) {
		if d := g.Members()[0].Declaration; d.Problem.IsZero() {
			return d
		}
	}
	t.Fatalf("the driver of %+v has no gang that can start", s)
	return gang.Declaration{}
}

func atLeast(n int) string { return fmt.Sprintf(`muster.dev/min-count: "%d"`, n) }

func TestDriverExpectsWhatTheLaterGangNeeds(t *testing.T) {
	subgroups := func(size int) string { return fmt.Sprintf("subGroupPolicy: {subGroupSize: %d}", size) }
	const others = `- {name: others, dependsOn: [{name: driver, status: Ready}], template: {spec: {parallelism: 16, template: &t {spec: {schedulerName: muster, containers: [{name: main}]}}}}}
    - {name: head, dependsOn: [{name: driver, status: Ready}], template: {spec: {template: *t}}}`
	for name, c := range map[string]struct {
		workload string
		given    staged
		want     string
	}{
		"all workers":               {stagedJobSet, staged{}, "[16]"},
		"a minimum on the pods":     {stagedJobSet, staged{later: atLeast(4)}, "[4]"},
		"a minimum on their Job":    {stagedJobSet, staged{job: atLeast(4)}, "[4]"},
		"a minimum of several Jobs": {stagedJobSet, staged{owner: atLeast(20), first: "muster.dev/min-count: all", more: others}, "[16 3 1]"},
		"the workers' own minimum":  {stagedLeader, staged{size: 9, later: atLeast(5)}, "[5]"},
		"the leader's own minimum":  {stagedLeader, staged{size: 9, first: atLeast(5)}, "[8]"},
		"whole subgroups":           {stagedLeader, staged{size: 9, owner: atLeast(5), more: subgroups(4)}, "[8]"},
		"just one subgroup":         {stagedLeader, staged{size: 9, owner: atLeast(4), more: subgroups(4)}, "[4]"},
		"the leader's subgroup":     {stagedLeader, staged{size: 12, owner: atLeast(4), more: subgroups(4)}, "[7]"},
		"a lone worker with leader": {stagedLeader, staged{size: 8, owner: atLeast(4), more: subgroups(2)}, "[4]"},
		"Spark makes all executors": {stagedSpark, staged{later: atLeast(2)}, "[3]"},
	} {
		var counts []int
		for _, e := range c.given.driver(t, c.workload).Expected {
			counts = append(counts, e.Count)
		}
		if got := fmt.Sprint(counts); got != c.want {
			t.Errorf("%s: it expects %s, want %s", name, got, c.want)
		}
	}
}

func TestNoRoomIsHeldForPodsThatCouldNotTakeIt(t *testing.T) {
	for kind, workload := range stagedKinds {
		if len(staged{}.driver(t, workload).Expected) != 1 {
			t.Errorf("a plain %s expects no pods", kind)
		}
		for _, later := range []string{atLeast(1), "muster.dev/gang: ring", "muster.dev/workload: big", "scheduling.x-k8s.io/pod-group: other", "muster.dev/min-count: many"} {
			if workload == stagedSpark && later == "muster.dev/gang: ring" {
				continue // Its executors are expected in that gang.
			}
			if expected := (staged{later: later}).driver(t, workload).Expected; len(expected) > 0 {
				t.Errorf("a %s expects pods with {%s} in gang %s", kind, later, expected[0].Gang)
			}
		}
	}
}

func TestExpectedPodsHaveTheTopologyThatTheirGangWillHave(t *testing.T) {
	const inRack, nearby = "muster.dev/required-topology: rack", "muster.dev/preferred-topology: zone"
	for name, c := range map[string]struct {
		workload string
		given    staged
		want     gang.Topology
	}{
		"the JobSet's":             {stagedJobSet, staged{owner: inRack}, gang.Topology{Required: "rack"}},
		"their Job's":              {stagedJobSet, staged{job: inRack, later: nearby}, gang.Topology{Required: "rack", Preferred: "zone"}},
		"not the driver's":         {stagedJobSet, staged{first: inRack}, gang.Topology{}},
		"the workers' own":         {stagedLeader, staged{later: inRack}, gang.Topology{Required: "rack"}},
		"the executors' own":       {stagedSpark, staged{later: inRack}, gang.Topology{Required: "rack"}},
		"none for a launcher":      {stagedMPIJob, staged{owner: inRack}, gang.Topology{}},
		"none for Ray's submitter": {stagedRayJob, staged{owner: inRack}, gang.Topology{}},
	} {
		if expected := c.given.driver(t, c.workload).Expected; len(expected) != 1 || expected[0].Topology != c.want {
			t.Errorf("%s: it expects %+v, want the topology %+v", name, expected, c.want)
		}
	}
}

func TestExpectedPodsHaveThePriorityOfTheirOwnClass(t *testing.T) {
	class := func(fields string) string {
		return "\n- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 5, " + fields + "}"
	}
	for name, c := range map[string]struct {
		given staged
		want  gang.Priority
	}{
		"a class":                {staged{laterSpec: "priorityClassName: low", objects: class("preemptionPolicy: Never")}, gang.Priority{Value: 5, Set: true, NeverPreempts: true}},
		"the default class":      {staged{size: 3, objects: class("globalDefault: true")}, gang.Priority{Value: 5, Set: true}},
		"no class":               {staged{size: 3, objects: class("")}, gang.Priority{Set: true}},
		"no class on a lone pod": {staged{objects: class("")}, gang.Priority{}},
		"one that is missing":    {staged{laterSpec: "priorityClassName: low"}, gang.Priority{}},
	} {
		if got := c.given.driver(t, stagedLeader).Expected[0].Priority; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
