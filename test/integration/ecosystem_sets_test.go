//go:build ecosystem

package integration

import (
	"fmt"
	"strings"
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

// jobs returns a JobSet's replicated job, whose pods form a podSet of the same name.
func (f *fixture) jobs(name string, replicas, size int, more string) string {
	f.t.Helper()
	return fmt.Sprintf(`{name: %s, replicas: %d, template: {spec: {parallelism: %d, completions: %[3]d, backoffLimit: 0, template: %s}}, %s}`,
		name, replicas, size, f.asJSON(template(name, nil)), more)
}

// realJobSet creates the JobSet "train", which may restart once.
func (f *fixture) realJobSet(annotations string, replicatedJobs ...string) {
	f.t.Helper()
	f.apply(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train, annotations: {%s}},
	  spec: {failurePolicy: {maxRestarts: 1}, replicatedJobs: [%s]}}`, annotations, strings.Join(replicatedJobs, ", "))
}

func TestEcosystemJobSetStartsWhole(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=4")
	f.realJobSet("", f.jobs("driver", 1, 1, ""), f.jobs("workers", 2, 2, ""))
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
	f.realJobSet("", f.jobs("driver", 1, 1, ""),
		f.jobs("workers", 2, 2, "dependsOn: [{name: driver, status: Ready}]"),
		f.jobs("report", 1, 2, "dependsOn: [{name: workers, status: Complete}]"))
	workers := f.pods("workers", 0)
	f.pods("driver", 0).runs(1)
	workers.waits(4, "Unschedulable", "(JobSet, stage workers)")
	f.nodes(1, "cpu=1")
	workers.runs(4)
	workers.end(4, v1.PodSucceeded)
	f.pods("report", 0).runs(2)
}

func TestEcosystemJobSetWithExclusiveTopologyGetsARackForEachJob(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=4", nodeLabel(rack, "a"))
	f.realJobSet("alpha.jobset.sigs.k8s.io/exclusive-topology: "+rack, f.jobs("workers", 2, 2, ""))
	workers := f.pods("workers", 0)
	workers.waits(2, "Unschedulable", `Gang "train" (JobSet)`)
	f.nodes(1, "cpu=4", nodeLabel(rack, "b"))
	workers.runsOn("n1", "n1", "n2", "n2")
}

func TestEcosystemJobSetRestartsWhole(t *testing.T) {
	f := startWithSets(t)
	f.nodes(4, "cpu=1")
	f.realJobSet("", f.jobs("workers", 2, 2, ""))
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

// realLeaderWorkerSet creates two groups of three pods, and returns all six.
func (f *fixture) realLeaderWorkerSet(annotations, startupPolicy string) *podSet {
	f.t.Helper()
	f.apply(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: serve, annotations: {%s}},
	  spec: {replicas: 2, startupPolicy: %s, leaderWorkerTemplate: {size: 3, workerTemplate: %s}}}`,
		annotations, startupPolicy, f.asJSON(serviceTemplate("serve", nil)))
	return f.pods("serve", 0)
}

func TestEcosystemLeaderWorkerSetStartsGroupByGroup(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=5")
	serve := f.realLeaderWorkerSet("", "LeaderCreated")
	serve.waitsPartlyBound(3, 3, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	f.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=1")
	f.nodes(1, "cpu=1")
	serve.runs(6)
}

func TestEcosystemLeaderWorkerSetStartsReadyLeadersFirst(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=3")
	serve := f.realLeaderWorkerSet("", "LeaderReady")
	serve.waitsPartlyBound(2, 4, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	f.nodes(1, "cpu=3")
	serve.runs(6)
}

func TestEcosystemLeaderWorkerSetWithExclusiveTopologyGetsARackForEachGroup(t *testing.T) {
	f := startWithSets(t)
	f.nodes(1, "cpu=6", nodeLabel(rack, "a"))
	f.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve := f.realLeaderWorkerSet("leaderworkerset.sigs.k8s.io/exclusive-topology: "+rack, "LeaderCreated")
	serve.waitsPartlyBound(4, 2, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	f.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve.runs(6)
}
