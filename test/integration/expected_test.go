package integration

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
)

// These tests are about pods that an owner makes only once a first pod has started.

const (
	afterDriverIsReady = "dependsOn: [{name: driver, status: Ready}]"
	noRoomForTheRest   = "there is no room for it together with the "
)

// groupOf returns the group of the only leader that is bound.
func groupOf(leaders *podSet) string {
	leaders.t.Helper()
	leaders.runs(1)
	bound, _ := leaders.list()
	return strings.TrimPrefix(bound[0].Name, "serve-")
}

func TestLeadersDoNotTakeTheRoomOfTheirWorkers(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(4, "cpu=8 gpu=8")
	wholeNode := requests("gpu=8")
	leaders := f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 4, wholeNode), 4, wholeNode)
	leaders.waitsPartlyBound(1, 3, "Unschedulable", ", leader)", noRoomForTheRest+"2 pods that will be made once it has started (nvidia.com/gpu: 16)")
	others := f.pods("other", 2, wholeNode)
	others.waitsPartlyBound(1, 1, "Unschedulable")
	f.lwsWorkers(groupOf(leaders), wholeNode).runs(2)
	f.until("no room is held for workers", func() bool { return f.metric("muster_holds") == 0 })
}

func TestExclusiveLeaderGoesWhereItsWorkersFit(t *testing.T) {
	f := startFixture(t, operators)
	f.pods("other", 1, requests("gpu=7"), boundTo(f.nodes(1, "cpu=8 gpu=8", nodeLabel(rack, "a"))))
	f.nodes(1, "cpu=8 gpu=8", nodeLabel(rack, "b"))
	gpu := requests("gpu=1")
	f.lwsLeaders(f.leaderWorkerSet(lwsExclusive, "LeaderCreated", 1, gpu), 1, gpu).runsOn("n2")
	f.lwsWorkers("0", gpu, selecting(rack, "b")).runsOn("n2", "n2")
}

func TestLaterStageIsExpectedWithItsOwnRequestsAndSelectors(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=8 gpu=8")
	worker := []podOption{requests("gpu=2"), selecting(rack, "b"), replicatedJob("workers")}
	set := f.jobSet("", f.jobs("driver", 1, 1, ""), f.jobs("workers", 1, 2, afterDriverIsReady, worker...))
	driver := f.jobOf(set, "driver-0", 1, replicatedJob("driver"))
	driver.waits(1, "Unschedulable", noRoomForTheRest+"2 pods")
	f.nodes(1, "cpu=8 gpu=4", nodeLabel(rack, "b"))
	driver.runs(1)
	f.pods("other", 1, worker[:2]...).waits(1, "Unschedulable")
	f.jobOf(set, "workers-0", 2, worker...).runsOn("n2", "n2")
}

func TestStagesThatNeverRunTogetherAreNotAddedUp(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3")
	set := f.jobSet("", f.jobs("prepare", 1, 3, ""), f.jobs("driver", 1, 1, "dependsOn: [{name: prepare, status: Complete}]"), f.jobs("workers", 1, 2, afterDriverIsReady))
	prepare := f.jobOf(set, "prepare-0", 3, replicatedJob("prepare"))
	prepare.runs(3)
	prepare.end(3, v1.PodSucceeded)
	f.jobOf(set, "driver-0", 1, replicatedJob("driver")).runs(1)
	f.pods("other", 1).waits(1, "Unschedulable")
	f.jobOf(set, "workers-0", 2, replicatedJob("workers")).runs(2)
}

func TestRoomForExpectedPodsIsHeldAgainAfterARestart(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(3, "cpu=1")
	f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 1), 1).runs(1)
	f.muster.Kill()
	other := f.pods("other", 1)
	f.startMuster()
	other.waits(1, "Unschedulable")
	f.lwsWorkers("0").runsAheadOf(2, other)
}

func TestOneLeaderStartsAloneAfterTheDriverTimeout(t *testing.T) {
	f := newFixture(t, operators)
	f.configure(musterProfile("driverTimeout: 2s"))
	f.startMuster()
	f.nodes(2, "cpu=1")
	leaders := f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 2), 2)
	workers := f.lwsWorkers(groupOf(leaders))
	// Now an autoscaler can see what is missing.
	workers.waits(2, "Unschedulable")
	leaders.waitsPartlyBound(1, 1, "Unschedulable")
	f.nodes(1, "cpu=1")
	workers.runs(2)
}

func TestKubectlFitCountsThePodsThatComeLater(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=2")
	manifest := `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train}, spec: {replicatedJobs: [` +
		f.jobs("driver", 1, 1, "") + ", " + f.jobs("workers", 1, 2, afterDriverIsReady) + "]}}"
	f.plugin().reading(manifest).says("fit -f -", 2, "would wait", noRoomForTheRest+"2 pods")
	f.nodes(1, "cpu=1")
	f.plugin().reading(manifest).says("fit -f -", 0, "would start now, with 1 of 1 pod")
}

func TestPreemptionTakesALeaderWithTheWorkersThatCameLater(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(3, "cpu=1")
	f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 1), 1).runs(1)
	f.lwsWorkers("0").runs(2)
	f.pods("urgent", 1, f.urgent())
	f.terminating(3)
}

func TestDriverEvictsOnlyWhatItsExpectedPodsMay(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(3, "cpu=1")
	f.pods("medium", 2, f.priority("medium", 500, v1.PreemptLowerPriority)).runs(2)
	set := f.leaderWorkerSet("", "LeaderReady", 1, f.priority("low", 100, v1.PreemptLowerPriority))
	leader := f.lwsLeaders(set, 1, f.urgent())
	leader.waits(1, "Unschedulable", noRoomForTheRest+"2 pods")
	f.terminating(0)
	f.nodes(2, "cpu=1")
	leader.runs(1)
}

func TestWorkersAreDegradedWithoutTheirLeader(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(3, "gpu=8")
	gpus := requests("gpu=8")
	leader := f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 1, gpus), 1, gpus)
	leader.runs(1)
	f.lwsWorkers("0", gpus).runs(2)
	bound, _ := leader.list()
	f.killNode(bound[0])
	const cause = "pod serve-0 was lost when node"
	f.event("LeaderWorkerSet/serve", "GangDegraded", "group 0)", cause, "16 nvidia.com/gpu idle in 2 bound pods")
	f.recordedDegraded(1)
	f.muster.Kill()
	f.startMuster()
	f.metricReaches(degradedGangs+`{cause="NodeDied"}`, 1)
	f.plugin().says("get", 0, "with 16 nvidia.com/gpu idle: "+cause)
	if notes := f.notes("LeaderWorkerSet/serve", "GangDegraded"); len(notes) != 1 {
		t.Errorf("want one Event, got %q", notes)
	}

	// A group that is scaled away loses its leader on purpose.
	f.kubectl("patch", "leaderworkerset", "serve", "--type=merge", `--patch={"spec":{"replicas":0}}`)
	f.recordedDegraded(0)
}

func TestFollowersAreDegradedUntilTheFirstPodOfTheirJobIsReplaced(t *testing.T) {
	f := startFixture(t, operators)
	f.nodes(1, "cpu=3", nodeLabel(rack, "a"))
	job := f.jobOf(f.jobSet(jobSetExclusive, f.jobs("workers", 1, 3, "")), "workers-0", 3, replicatedJob("workers"))
	job.runs(3)
	bound, _ := job.list()
	first := bound[slices.IndexFunc(bound, func(pod v1.Pod) bool { return pod.Annotations[batchv1.JobCompletionIndexAnnotation] == "0" })]
	f.kubectl("cordon", "n1")
	f.crash(first.Name)
	f.event("JobSet/train", "GangDegraded", "followers)", "pod "+first.Name+" failed", "2 bound pods")
	f.recordedDegraded(1)
	f.kubectl("uncordon", "n1")
	f.recordedDegraded(0)
}
