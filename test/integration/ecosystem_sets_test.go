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

// beginWithSets starts a story whose sets are deleted before their controllers could replace its pods.
func beginWithSets(t *testing.T) *story {
	t.Helper()
	s := begin(t, withSets.up(t))
	t.Cleanup(func() { s.kubectl("delete", "jobsets,leaderworkersets", "--all") })
	return s
}

// jobs is a replicated job, whose pods are a crew of the same name.
func (s *story) jobs(name string, replicas, size int, more string) string {
	s.t.Helper()
	return fmt.Sprintf(`{name: %s, replicas: %d, template: {spec: {parallelism: %d, completions: %[3]d, backoffLimit: 0, template: %s}}, %s}`,
		name, replicas, size, s.asJSON(template(name, nil)), more)
}

// realJobSet creates the JobSet "train", which may restart once.
func (s *story) realJobSet(annotations string, replicatedJobs ...string) {
	s.t.Helper()
	s.apply(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: train, annotations: {%s}},
	  spec: {failurePolicy: {maxRestarts: 1}, replicatedJobs: [%s]}}`, annotations, strings.Join(replicatedJobs, ", "))
}

func TestEcosystemJobSetStartsWhole(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=4")
	s.realJobSet("", s.jobs("driver", 1, 1, ""), s.jobs("workers", 2, 2, ""))
	driver, workers := s.pods("driver", 0), s.pods("workers", 0)
	workers.waits(4, "Unschedulable", `Gang "train" (JobSet)`)
	driver.waits(1, "Unschedulable")
	s.nodes(1, "cpu=1")
	workers.runs(4)
	driver.runs(1)
}

func TestEcosystemJobSetStartsStageByStage(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=4")
	s.realJobSet("", s.jobs("driver", 1, 1, ""),
		s.jobs("workers", 2, 2, "dependsOn: [{name: driver, status: Ready}]"),
		s.jobs("report", 1, 2, "dependsOn: [{name: workers, status: Complete}]"))
	workers := s.pods("workers", 0)
	s.pods("driver", 0).runs(1)
	workers.waits(4, "Unschedulable", "(JobSet, stage workers)")
	s.nodes(1, "cpu=1")
	workers.runs(4)
	workers.end(4, v1.PodSucceeded)
	s.pods("report", 0).runs(2)
}

func TestEcosystemJobSetWithExclusiveTopologyGetsARackForEachJob(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=4", nodeLabel(rack, "a"))
	s.realJobSet("alpha.jobset.sigs.k8s.io/exclusive-topology: "+rack, s.jobs("workers", 2, 2, ""))
	workers := s.pods("workers", 0)
	workers.waits(2, "Unschedulable", `Gang "train" (JobSet)`)
	s.nodes(1, "cpu=4", nodeLabel(rack, "b"))
	workers.runsOn("n1", "n1", "n2", "n2")
}

func TestEcosystemJobSetRestartsWhole(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(4, "cpu=1")
	s.realJobSet("", s.jobs("workers", 2, 2, ""))
	workers := s.pods("workers", 0)
	workers.runs(4)
	s.await("jobset/train", "jsonpath={.status.replicatedJobsStatus[0].ready}=2")
	s.kubectl("cordon", "n4")
	workers.end(1, v1.PodFailed)
	s.await("jobset/train", "jsonpath={.status.restarts}=1")
	workers.runs(0)
	workers.waits(4, "Unschedulable", "(JobSet, restart 1)")
	s.kubectl("uncordon", "n4")
	workers.runs(4)
}

// realLeaderWorkerSet creates two groups of three pods, which are one crew.
func (s *story) realLeaderWorkerSet(annotations, startupPolicy string) *crew {
	s.t.Helper()
	s.apply(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: serve, annotations: {%s}},
	  spec: {replicas: 2, startupPolicy: %s, leaderWorkerTemplate: {size: 3, workerTemplate: %s}}}`,
		annotations, startupPolicy, s.asJSON(serving("serve", nil)))
	return s.pods("serve", 0)
}

func TestEcosystemLeaderWorkerSetStartsGroupByGroup(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=5")
	serve := s.realLeaderWorkerSet("", "LeaderCreated")
	serve.waitsBeside(3, 3, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	s.await("leaderworkerset/serve", "jsonpath={.status.readyReplicas}=1")
	s.nodes(1, "cpu=1")
	serve.runs(6)
}

func TestEcosystemLeaderWorkerSetStartsReadyLeadersFirst(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=3")
	serve := s.realLeaderWorkerSet("", "LeaderReady")
	serve.waitsBeside(2, 4, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	s.nodes(1, "cpu=3")
	serve.runs(6)
}

func TestEcosystemLeaderWorkerSetWithExclusiveTopologyGetsARackForEachGroup(t *testing.T) {
	s := beginWithSets(t)
	s.nodes(1, "cpu=6", nodeLabel(rack, "a"))
	s.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve := s.realLeaderWorkerSet("leaderworkerset.sigs.k8s.io/exclusive-topology: "+rack, "LeaderCreated")
	serve.waitsBeside(4, 2, "Unschedulable", `Gang "serve" (LeaderWorkerSet, group `)
	s.nodes(1, "cpu=2", nodeLabel(rack, "b"))
	serve.runs(6)
}
