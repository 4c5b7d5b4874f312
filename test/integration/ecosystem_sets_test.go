//go:build ecosystem

package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/test/cluster"
)

var withSets = ecosystemOf(cluster.JobSetController, cluster.LeaderWorkerSetController)

// startWithSets is startFixture with the JobSet and LeaderWorkerSet controllers. Their objects are
// deleted before the pods, which the controllers would otherwise replace.
func startWithSets(t *testing.T) *fixture {
	t.Helper()
	f := startFixture(t, withSets.up(t))
	t.Cleanup(func() { f.kubectl("delete", "jobsets,leaderworkersets", "--all") })
	return f
}

func TestEcosystemJobSetStartsWhole(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=4")
	f.jobSet("", f.jobs("driver", 1, 1, ""), f.jobs("workers", 2, 2, ""))
	driver, workers := f.pods("driver", 0), f.pods("workers", 0)
	workers.waits(4, "Unschedulable", `Gang "train" (JobSet)`)
	driver.waits(1, "Unschedulable")
	f.nodes(1, "cpu=1")
	workers.runs(4)
	driver.runs(1)
}

func TestEcosystemJobSetStartsStageByStage(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=4")
	f.jobSet("", f.jobs("driver", 1, 1, ""),
		f.jobs("workers", 2, 2, "dependsOn: [{name: driver, status: Ready}]"),
		f.jobs("report", 1, 2, "dependsOn: [{name: workers, status: Complete}]"))
	driver, workers := f.pods("driver", 0), f.pods("workers", 0)
	driver.waits(1, "Unschedulable", "together with the 4 pods that will be made")
	f.nodes(1, "cpu=1")
	driver.runs(1)
	workers.runs(4)
	workers.end(4, v1.PodSucceeded)
	f.pods("report", 0).runs(2)
}

func TestEcosystemJobSetWithExclusiveTopologyGetsARackForEachJob(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=4", nodeLabel(rack, "a"))
	f.jobSet(jobSetExclusive, f.jobs("workers", 2, 2, ""))
	workers := f.pods("workers", 0)
	workers.waits(2, "Unschedulable", `Gang "train" (JobSet)`)
	f.nodes(1, "cpu=4", nodeLabel(rack, "b"))
	workers.runsOn("n1", "n1", "n2", "n2")
}

func TestEcosystemJobSetRestartsWhole(t *testing.T) {
	f := startWithSets(t)
	f.nodes(4, "cpu=1")
	f.jobSet("", f.jobs("workers", 2, 2, ""))
	workers := f.pods("workers", 0)
	workers.runs(4)
	f.await("jobset/train", "jsonpath={.status.replicatedJobsStatus[0].ready}=2")
	f.kubectl("cordon", "n4")
	workers.end(1, v1.PodFailed)
	f.await("jobset/train", "jsonpath={.status.restarts}=1")
	workers.runs(0)
	workers.waits(4, "Unschedulable", "(JobSet, restart 1)")
	f.kubectl("uncordon", "n4")
	workers.runs(4)
}

// realLeaderWorkerSet returns all pods of that many groups of three.
func (f *fixture) realLeaderWorkerSet(annotations, startupPolicy string, groups int, options ...podOption) *podSet {
	f.t.Helper()
	f.leaderWorkerSet(annotations, startupPolicy, groups, options...)
	return f.pods("serve", 0)
}

func TestEcosystemLeaderWorkerSetStartsGroupByGroup(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=5")
	serve := f.realLeaderWorkerSet("", "LeaderCreated", 2)
	serve.waitsPartlyBound(3, 3, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	f.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=1")
	f.nodes(1, "cpu=1")
	serve.runs(6)
}

func TestEcosystemLeaderWorkerSetStartsALeaderOnlyWithRoomForItsWorkers(t *testing.T) {
	f := startWithSets(t)
	f.nodes(4, "cpu=1")
	serve := f.realLeaderWorkerSet("", "LeaderReady", 4)
	f.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=1")
	serve.waitsPartlyBound(3, 3, "Unschedulable", ", leader)", "together with the 2 pods that will be made")
	f.nodes(2, "cpu=1")
	f.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=2")
}

func TestEcosystemLeaderWorkerSetWithExclusiveTopologyGetsARackForEachGroup(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=6", nodeLabel(rack, "a"))
	f.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve := f.realLeaderWorkerSet(lwsExclusive, "LeaderCreated", 2)
	f.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=1")
	serve.waitsPartlyBound(3, 1, "Unschedulable", ", leader)")
	f.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve.runs(6)
}

func TestEcosystemJobSetSendsAnExclusiveJobWhereAllItsPodsFit(t *testing.T) {
	f := startWithSets(t)
	f.pods("other", 3, boundTo(f.nodes(1, "cpu=4", nodeLabel(rack, "a"))))
	f.nodes(1, "cpu=4", nodeLabel(rack, "b"))
	f.jobSet(jobSetExclusive, f.jobs("workers", 1, 3, ""))
	f.pods("workers", 0).runsOn("n2", "n2", "n2")
}
