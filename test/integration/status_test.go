package integration

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestBadValueStopsOnlyItsOwnGang(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	in := func(name string) podOption { return label("muster.dev/gang", name) }
	word := f.pods("word", 2, in("word"), annotation("muster.dev/min-count", "100%s of them"))
	huge := f.pods("huge", 1, inGang("huge", 2000000000))
	unset := f.pods("unset", 2, in("unset"))
	typo := f.pods("typo", 1, label("muster.dev/gnag", "typo"))
	f.gang("good", 2).runs(2)

	word.waits(2, "InvalidValue", `muster.dev/min-count is "100%s of them"`, "whole number from 1 to 100000")
	f.event("Pod/word-1", "FailedScheduling", `"100%s of them"`)
	huge.waits(1, "InvalidValue", `"2000000000"`)
	unset.waits(2, "InvalidValue", "muster.dev/min-count is not set")
	typo.waits(1, "InvalidValue", "muster.dev/gnag is not a known key")

	f.kubectl("annotate", "pod", "word-0", "word-1", "--overwrite", "muster.dev/min-count= 2\r\n")
	word.runs(2)
}

func TestFiguresMoveOnTheOwnerWhileThePodsMessageStays(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	train := f.job("train", 4, 4, nil)
	train.waits(4, "Unschedulable")
	f.event("Job/train", "Unschedulable", "1 of 4 pods fit")
	_, before := train.list()

	f.nodes(1, "cpu=1")
	f.event("Job/train", "Unschedulable", "2 of 4 pods fit", "2 nodes")
	_, after := train.list()
	for i := range after {
		if after[i].ResourceVersion != before[i].ResourceVersion {
			t.Errorf("pod %s was written again: %q", after[i].Name, conditions(after))
		}
	}
}

func TestEveryMemberIsToldWhenTheCauseChanges(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	train := f.gang("train", 3)
	train.waits(3, "Unschedulable")
	f.remove("train-0")
	train.waits(2, "MembersMissing")
	train.add(1)
	train.waits(3, "Unschedulable")
}

func TestStaleNominationIsClearedAndDoesNotMoveAMember(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=2")
	train := f.pods("train", 1, inGang("train", 2), requests("cpu=2"))
	train.add(1, requests("cpu=1"))
	f.update("train-1", "status", func(pod *v1.Pod) { pod.Status.NominatedNodeName = "n1" })
	f.startMuster()
	train.waits(2, "Unschedulable")
	f.nodes(1, "cpu=1")
	train.runsOn("n1", "n2")
}

func TestMemberWithAMissingClaimIsNamedAndNoAutoscalerIsCalled(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	train := f.pods("train", 1, inGang("train", 2))
	train.add(1, mounting("data"))
	train.waits(2, "MemberBlocked", "pod train-1 (PersistentVolumeClaim data)", "not found")

	f.apply(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: /data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: %[1]s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`,
		f.namespace)
	train.runs(2)
}

func TestMembersThatAnotherPluginHoldsBackSayWhy(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.gang("train", 2, func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("missing")}}
	}).waits(2, "MemberBlocked", "ResourceClaim missing")
}

func TestGangThatFitsCostsOneBindingAndOneEventForEachPod(t *testing.T) {
	f := newFixture(t)
	writes := f.recordWrites()
	f.nodes(4, "cpu=5")
	train := f.gang("train", 20)
	f.startMuster()
	train.runs(20)
	f.event("Pod/train-0", "GangStarted")
	f.event("Pod/train-19", "Scheduled")

	counts := map[string]int{}
	for _, path := range writes() {
		counts[path[strings.LastIndex(path, "/")+1:]]++
	}
	if counts["binding"] != 20 || counts["events"] > 21 || len(counts) != 2 {
		t.Errorf("Muster wrote %v, want 20 bindings and at most 21 Events", counts)
	}
}

func TestNativeGangThatFitsCostsTwoWritesAPodAndTwoMore(t *testing.T) {
	f := newFixture(t, native)
	writes := f.recordWrites()
	f.nodes(2, "cpu=20")
	f.podGroup("train", gangPolicy(40))
	train := f.pods("train", 40, inPodGroup("train"))
	f.startMuster()
	train.runs(40)
	f.groupSays("True")
	f.event("PodGroup/train", "GangStarted")
	for i := range 40 {
		f.event(fmt.Sprint("Pod/train-", i), "Scheduled", "Successfully assigned")
	}
	if written := writes(); len(written) != 2*40+2 {
		t.Errorf("there were %d writes: %q", len(written), written)
	}
}
