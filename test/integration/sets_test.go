package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// These tests play the controllers of JobSet and LeaderWorkerSet, on the real CRDs.

const (
	jobSetExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology: " + rack
	lwsExclusive    = "leaderworkerset.sigs.k8s.io/exclusive-topology: " + rack
)

func replicatedJob(name string) podOption {
	return label("jobset.sigs.k8s.io/replicatedjob-name", name)
}

// jobs returns a JobSet's replicated job, whose pods form a podSet of the same name.
func (f *fixture) jobs(name string, replicas, size int, more string, options ...podOption) string {
	f.t.Helper()
	return fmt.Sprintf(`{name: %s, replicas: %d, template: {spec: {parallelism: %d, completions: %[3]d, backoffLimit: 0, template: %s}}, %s}`,
		name, replicas, size, f.asJSON(template(name, options)), more)
}

// jobSet creates the JobSet "train", which may restart once.
func (f *fixture) jobSet(annotations string, replicatedJobs ...string) owner {
	f.t.Helper()
	f.apply(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train, annotations: {%s}},
	  spec: {failurePolicy: {maxRestarts: 1}, replicatedJobs: [%s]}}`, annotations, strings.Join(replicatedJobs, ", "))
	return f.owner("jobset/train")
}

func TestJobSetHasAGangForEachStageAndAttempt(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset")
	first := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	first.waits(2, "MembersMissing", `Gang "train" (JobSet) waits: only 4 of 5 pods exist`)
	driver := f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	driver.runs(1)
	first.runs(2)

	f.jobOf(set, "report-0", 2, replicatedJob("report")).runs(2)
	f.event("JobSet/train", "GangStarted", `(JobSet, stage report) started with 2 pods`)
	f.jobOf(set, "driver-again", 1, replicatedJob("driver"), label("jobset.sigs.k8s.io/restart-attempt", "1")).
		waits(1, "MembersMissing", "(JobSet, restart 1) waits: only 1 of 5")
	// The urgent pod lacks one CPU, so it evicts the smaller stage, which can only go whole.
	f.pods("urgent", 1, requests("cpu=10"), f.urgent())
	f.metricReaches(victims, 1)
	f.metricIs(victims, 2)
}

func TestLastUnfinishedPodOfAJobSetIsReplacedAlone(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	set := f.example("jobset")
	workers := []*podSet{f.jobOf(set, "workers-0", 2, replicatedJob("workers")), f.jobOf(set, "workers-1", 2, replicatedJob("workers"))}
	driver := f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	for _, job := range workers {
		job.runs(2)
		job.end(2, v1.PodSucceeded)
	}
	driver.runs(1)
	driver.end(1, v1.PodFailed)
	driver.runs(1)
}

func TestJobSetCountsAFinishedJobWhosePodsAreGone(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	set := f.example("jobset")
	done, failing := f.jobOf(set, "workers-0", 2, replicatedJob("workers")), f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	f.jobOf(set, "driver-0", 1, replicatedJob("driver")).runs(1)
	done.runs(2)
	done.end(2, v1.PodSucceeded)
	f.kubectl("wait", "job/workers-0", "--for=condition=Complete")
	f.kubectl("delete", "pods", "--selector="+setLabel+"=workers-0")
	// A new leader has never seen the pods that succeeded.
	f.muster.Kill()
	f.startMuster()
	failing.runs(2)
	failing.end(1, v1.PodFailed)
	failing.runs(2)
}

func TestJobSetInOrderStartsEachReplicatedJobByItself(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset", `{"spec": {"startupPolicy": {"startupPolicyOrder": "InOrder"}, "replicatedJobs": [
	  {"name": "driver", "template": {}}, {"name": "workers", "replicas": 2, "template": {}}]}}`)
	f.jobOf(set, "driver-0", 1, replicatedJob("driver")).runs(1)
	first := f.jobOf(set, "workers-0", 1, replicatedJob("workers"))
	first.waits(1, "MembersMissing", "(JobSet, stage workers) waits: only 1 of 2")
	f.jobOf(set, "workers-1", 1, replicatedJob("workers"))
	first.runs(1)
}

func TestJobSetWithExclusiveTopologyStartsItsLeadersFirst(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5", nodeLabel(rack, "a"))
	set := f.jobSet(jobSetExclusive, f.jobs("driver", 1, 1, ""), f.jobs("workers", 2, 2, ""))
	first := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	f.jobOf(set, "workers-1", 2, replicatedJob("workers"))
	f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	first.runs(2)
	f.event("JobSet/train", "GangStarted", `(JobSet) started with 3 pods`)
	f.event("JobSet/train", "GangStarted", `(JobSet, followers) started with 2 pods`)
}

func TestTrainJobIsTheGangOfItsJobSetAndCarriesItsKeys(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=16")
	set := f.example("jobset", f.example("trainjob").patch())
	workers := f.jobOf(set, "workers-0", 2, replicatedJob("workers"))
	workers.waits(2, "MembersMissing", `Gang "train" (TrainJob)`)
	f.kubectl("label", "trainjob", "train", "muster.dev/min-count=1")
	workers.runs(2)
}

func lwsMember(group, index string) podOption {
	return func(t *v1.PodTemplateSpec) {
		const prefix = "leaderworkerset.sigs.k8s.io/"
		t.Labels[prefix+"name"], t.Labels[prefix+"group-index"], t.Labels[prefix+"worker-index"], t.Annotations[prefix+"size"] = "serve", group, index, "3"
	}
}

// leaderWorkerSet creates the set "serve", with groups of three.
func (f *fixture) leaderWorkerSet(annotations, startupPolicy string, groups int, options ...podOption) owner {
	f.t.Helper()
	f.apply(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: serve, annotations: {%s}},
	  spec: {replicas: %d, startupPolicy: %s, leaderWorkerTemplate: {size: 3, workerTemplate: %s}}}`,
		annotations, groups, startupPolicy, f.asJSON(serviceTemplate("serve", options)))
	return f.owner("leaderworkerset/serve")
}

// lwsLeaders makes the StatefulSet of the leaders, and gives each its group as the webhook would.
func (f *fixture) lwsLeaders(set owner, groups int, options ...podOption) *podSet {
	f.t.Helper()
	leaders := f.statefulSet(set.of("serve"), int32(groups), appsv1.ParallelPodManagement, append(options, lwsMember("0", "0"), schedulingGated)...)
	f.fieldIsSet(groups, "pods", `.metadata.labels.leaderworkerset\.sigs\.k8s\.io/name`)
	for i := range groups {
		f.update(fmt.Sprint("serve-", i), "", func(pod *v1.Pod) {
			pod.Labels["leaderworkerset.sigs.k8s.io/group-index"], pod.Spec.SchedulingGates = fmt.Sprint(i), nil
		})
	}
	return leaders
}

func (f *fixture) lwsWorkers(group string, options ...podOption) *podSet {
	f.t.Helper()
	return f.statefulSet(f.owner("pod/serve-"+group).of("serve-"+group), 2, appsv1.ParallelPodManagement, append(options, lwsMember(group, "1"))...)
}

func TestEachGroupOfALeaderWorkerSetIsAGang(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	leaders := f.lwsLeaders(f.example("leaderworkerset"), 2)
	leaders.waits(2, "MembersMissing", `Gang "serve" (LeaderWorkerSet, group `, "only 1 of 3")
	f.lwsWorkers("0").runs(2)
	f.lwsWorkers("1").waits(2, "Unschedulable", "group 1")
	leaders.waitsPartlyBound(1, 1, "Unschedulable")
	f.pods("urgent", 1, requests("cpu=3"), f.urgent())
	f.terminating(3)
}

func TestSubgroupAboveTheMinimumStartsWholeOrNotAtAll(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=4")
	set := f.example("leaderworkerset", `{"metadata": {"labels": {"muster.dev/min-count": "3"}}, "spec": {"leaderWorkerTemplate": {"size": 5}}}`)
	const prefix = "leaderworkerset.sigs.k8s.io/"
	ofFive := annotation(prefix+"size", "5")
	leader := f.statefulSet(set.of("serve"), 1, appsv1.ParallelPodManagement, lwsMember("0", "0"), ofFive)
	leader.waits(1, "MembersMissing")
	// The webhook labels each pod of one StatefulSet. Here each subgroup has its own.
	subgroup := func(index string) *podSet {
		return f.statefulSet(f.owner("pod/serve-0").of("sub-"+index), 2, appsv1.ParallelPodManagement,
			lwsMember("0", "1"), ofFive, annotation(prefix+"subgroup-size", "2"), label(prefix+"subgroup-index", index))
	}
	subgroup("0").runs(2)
	second := subgroup("1")
	second.waits(2, "Unschedulable")
	f.nodes(1, "cpu=1")
	second.runs(2)
}
