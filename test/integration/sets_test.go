package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// These tests play the controllers of JobSet and LeaderWorkerSet, on the real CRDs.

func replicatedJob(name string) podOption {
	return label("jobset.sigs.k8s.io/replicatedjob-name", name)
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
	f.nodes(1, "cpu=5")
	set := f.example("jobset", `{"metadata": {"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}}}`)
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
	workers.waits(2, "MembersMissing", `Gang "train" (TrainJob)`, "label the TrainJob")
	f.kubectl("label", "trainjob", "train", "muster.dev/min-count=1")
	workers.runs(2)
}

func lwsMember(group, index string) podOption {
	return func(t *v1.PodTemplateSpec) {
		const prefix = "leaderworkerset.sigs.k8s.io/"
		t.Labels[prefix+"name"], t.Labels[prefix+"group-index"], t.Labels[prefix+"worker-index"], t.Annotations[prefix+"size"] = "serve", group, index, "3"
	}
}

// lwsLeaders makes the StatefulSet of two leaders, and gives each its group as the webhook would.
func (f *fixture) lwsLeaders(set owner) *podSet {
	f.t.Helper()
	leaders := f.statefulSet(set.of("serve"), 2, appsv1.ParallelPodManagement, lwsMember("0", "0"), schedulingGated)
	f.fieldIsSet(2, "pods", ".metadata.name")
	for i := range 2 {
		f.update(fmt.Sprint("serve-", i), "", func(pod *v1.Pod) {
			pod.Labels["leaderworkerset.sigs.k8s.io/group-index"], pod.Spec.SchedulingGates = fmt.Sprint(i), nil
		})
	}
	return leaders
}

func (f *fixture) lwsWorkers(group string) *podSet {
	f.t.Helper()
	return f.statefulSet(f.owner("pod/serve-"+group).of("serve-"+group), 2, appsv1.ParallelPodManagement, lwsMember(group, "1"))
}

func TestEachGroupOfALeaderWorkerSetIsAGang(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=5")
	leaders := f.lwsLeaders(f.example("leaderworkerset"))
	leaders.waits(2, "MembersMissing", `Gang "serve" (LeaderWorkerSet, group `, "only 1 of 3")
	f.lwsWorkers("0").runs(2)
	f.lwsWorkers("1").waits(2, "Unschedulable", "group 1")
	leaders.waitsPartlyBound(1, 1, "Unschedulable")
	f.pods("urgent", 1, requests("cpu=3"), f.urgent())
	f.terminating(3)
}

func TestLeaderThatMustComeFirstIsLeftOutOfItsGang(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"LeaderReady":        `{"spec": {"startupPolicy": "LeaderReady"}}`,
		"exclusive-topology": `{"metadata": {"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, operators)
			f.nodes(1, "cpu=5")
			f.lwsLeaders(f.example("leaderworkerset", patch)).runs(2)
			f.lwsWorkers("0").runs(2)
			f.lwsWorkers("1").waits(2, "Unschedulable")
		})
	}
}
