package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestGangStartsWithItsLastMember(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=3")
	train := f.pods("train", 2, inGang("train", 3))
	train.waits(2, "MembersMissing", `Gang "train" waits: only 2 of 3 pods exist.`)
	train.add(1)
	train.runs(3)
}

func TestGatedMemberKeepsItsGangFromBeingTried(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=3")
	train := f.pods("train", 2, inGang("train", 3))
	train.add(1, schedulingGated)
	train.waits(2, "MembersMissing", "only 2 of 3", "1 with a scheduling gate")
	if n := f.metric(plans) + f.metric("scheduler_schedule_attempts_total"); n != 0 {
		t.Errorf("the gang was tried %v times", n)
	}
	f.update("train-2", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	train.runs(3)
}

func TestReplacementGetsThePlaceOfATerminatingMember(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	train.runs(2)
	// This makes the competitor at least a second older than the replacement.
	competitor := f.pods("competitor", 1)
	f.syncWithMuster()
	competitor.waits(1, "Unschedulable")

	f.terminate("train-0")
	train.add(1)
	train.waitsPartlyBound(1, 1, "Unschedulable", `Gang "train" waits`)
	f.remove("train-0")
	train.runs(2)
	competitor.waits(1, "Unschedulable")
}

func TestTerminatingAndFailedMembersDoNotCount(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	train := f.gang("train", 3)
	train.runs(3)
	train.end(1, v1.PodFailed)
	f.terminate("train-1")
	train.add(1)
	train.waitsPartlyBound(1, 1, "MembersMissing", "only 2 of 3", "1 terminating")
	train.add(1)
	train.runs(3)
}

func TestSucceededMemberCountsForItsOwnRunOnly(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	train := f.gang("train", 3)
	train.runs(3)
	f.nextSecond() // A member that ends in the second in which the others are bound may be of an earlier run.
	train.end(1, v1.PodSucceeded)
	train.end(1, v1.PodFailed)
	train.add(1)
	train.runs(2)

	train.end(2, v1.PodSucceeded)
	train.add(2)
	train.waits(2, "MembersMissing", "only 2 of 3")
	train.add(1)
	train.runs(3)
}

func TestMembersBoundByAnyoneCountButOnlyMustersArePlaced(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	ours := f.pods("ours", 1, inGang("train", 2))
	f.pods("unbound", 1, inGang("train", 2), scheduledBy("another"))
	ours.waits(1, "MembersMissing", "only 1 of 2", "1 with another schedulerName")
	f.pods("bound", 1, inGang("train", 2), boundTo("n1"))
	ours.runs(1)
}

func TestSurplusIsPlacedAsRoomAllowsAfterGangsThatNeedTheirs(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	elastic := f.pods("elastic", 5, inGang("elastic", 2))
	elastic.waitsPartlyBound(2, 3, "Unschedulable")
	rigid := f.gang("rigid", 2)
	rigid.waits(2, "Unschedulable")

	f.nodes(1, "cpu=3")
	rigid.runs(2)
	elastic.waitsPartlyBound(3, 2, "Unschedulable", `Gang "elastic" has its minimum`)
	f.nodes(1, "cpu=1")
	elastic.waitsPartlyBound(4, 1, "Unschedulable")
}

func TestSmallMembersMakeTheMinimumWhereLargeOnesCannot(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=4")
	large := f.pods("large", 1, inGang("train", 3), requests("cpu=4"))
	small := f.pods("small", 3, inGang("train", 3))
	f.startMuster()
	small.runs(3)
	large.waits(1, "Unschedulable", "has its minimum")
}

func TestMinimumChangesWhilePodsWait(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	train := f.gang("train", 3)
	train.waits(3, "Unschedulable")
	f.kubectl("label", "pod", "train-0", "--overwrite", "muster.dev/min-count=2")
	train.waits(3, "InvalidValue", "muster.dev/min-count is 2 on pod train-0 but 3 on pod train-1")
	f.kubectl("label", "pod", "--all", "--overwrite", "muster.dev/min-count=2")
	train.runs(2)
}

func TestPodThatLeavesItsGangIsScheduledAsUsual(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	train := f.pods("train", 1, inGang("train", 2))
	train.waits(1, "MembersMissing")
	f.kubectl("label", "pod", "train-0", "muster.dev/gang-", "muster.dev/min-count-")
	train.runs(1)
}

func TestGangsOfTheSameNameInTwoNamespacesAreSeparate(t *testing.T) {
	f := startFixture(t)
	other := f.otherNamespace()
	f.nodes(1, "cpu=2")
	here, there := f.pods("train", 1, inGang("train", 2)), other.pods("train", 1, inGang("train", 2))
	here.waits(1, "MembersMissing")
	there.waits(1, "MembersMissing")
}
