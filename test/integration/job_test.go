package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestJobIsAGangAndSaysWhyItWaits(t *testing.T) {
	f := startFixture(t)
	f.nodes(4, "cpu=3")
	train := f.job("train", 17, 17, nil)
	train.waits(17, "Unschedulable", `Gang "train" (Job) waits`, "label the Job muster.dev/min-count=1")
	f.event("Job/train", "Unschedulable", "12 of 17 pods fit; the other 5 need cpu: 1 each. 4 nodes: 4 Insufficient cpu.")

	f.nodes(1, "cpu=5")
	train.runs(17)
	f.event("Job/train", "GangStarted", "17 pods")
}

func TestJobOptsOutAsItsMessageSays(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	train := f.job("train", 3, 3, nil)
	train.waits(3, "Unschedulable")
	f.kubectl("label", "job", "train", "muster.dev/min-count=1")
	train.runs(2)
}

func TestJobThatRunsInWavesIsNoGang(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	f.job("waves", 3, 4, nil).runs(2)
}

func TestJobWithAMinimumStartsWithThatMany(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	train := f.job("train", 4, 4, minCount("2"))
	train.waits(4, "Unschedulable")
	f.nodes(1, "cpu=2")
	train.waitsPartlyBound(3, 1, "Unschedulable", "has its minimum")
}

func TestJobWithMoreParallelismThanWorkIsAGangOfItsCompletions(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	f.job("train", 8, 2, nil).runs(2)
}

func TestJobWithAMinimumThatItCanNeverMeet(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	train := f.job("train", 3, 3, minCount("5"))
	train.waits(3, "InvalidValue", "muster.dev/min-count is 5", "never runs more than 3 pods")
	f.kubectl("label", "job", "train", "--overwrite", "muster.dev/min-count=all")
	train.runs(3)
}

func TestReplacementOfAJobsLastUnfinishedIndexRunsAlone(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]podOption{
		"inferred":      nil,
		"in a PodGroup": {inCoschedulingGroup("group")},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			f.nodes(1, "cpu=2")
			f.coschedulingGroup("group", 2)
			train := f.job("train", 2, 2, nil, options...)
			train.runs(2)
			train.end(1, v1.PodSucceeded)
			train.end(1, v1.PodFailed)
			train.runs(1)
		})
	}
}

func TestJobsLastWaveRuns(t *testing.T) {
	t.Parallel()
	for _, minimum := range []string{"all", "4"} {
		t.Run("min-count "+minimum, func(t *testing.T) {
			f := startFixture(t)
			f.nodes(1, "cpu=4")
			train := f.job("train", 4, 5, minCount(minimum))
			train.runs(4)
			train.end(4, v1.PodSucceeded)
			train.runs(1)
		})
	}
}

func TestJobsNextFullWaveStartsWhole(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	train := f.job("train", 2, 4, minCount("all"))
	train.runs(2)
	f.muster.Kill()
	f.kubectl("cordon", "n2")
	train.end(2, v1.PodSucceeded)
	f.startMuster()
	train.waits(2, "Unschedulable")
	f.kubectl("uncordon", "n2")
	train.runs(2)
}

func TestResumedJobStartsWhole(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train}, spec: {suspend: true, parallelism: 3, completions: 3, template: {
	  metadata: {labels: {set: train}},
	  spec: {schedulerName: muster, restartPolicy: Never, containers: [{name: main, image: busybox, resources: {limits: {cpu: 1}}}]}}}}`)
	f.kubectl("patch", "job", "train", `--patch={"spec":{"suspend":false}}`)
	f.pods("train", 0).waits(3, "Unschedulable")
}

func TestPodWhoseJobHasNotBeenSeenIsNotPlacedAlone(t *testing.T) {
	f := newFixture(t)
	jobs := f.delayWatch("/apis/batch/v1/jobs")
	f.startMuster()
	f.nodes(1, "cpu=8")

	jobs.close()
	gang, plain := f.job("gang", 2, 2, nil), f.job("plain", 1, 1, nil)
	gang.waits(2, "OwnerNotFound", `Job "gang" does not exist`)
	plain.waits(1, "OwnerNotFound")
	jobs.open()
	gang.runs(2)
	plain.runs(1)
}

func TestPodsOfADeletedJobDoNotCountForANewOneOfTheSameName(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=3")
	f.job("train", 2, 2, nil, label(setLabel, "old"))
	old := f.pods("old", 0)
	old.runs(2)
	f.must(f.Client.BatchV1().Jobs(f.namespace).Delete(f.ctx, "train", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	f.job("train", 2, 2, nil).waits(2, "Unschedulable")
}
