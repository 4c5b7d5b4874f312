package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestGangStartsWithItsLastMember(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=3")
	train := s.pods("train", 2, inGang("train", 3))
	train.waits(2, "MembersMissing", `Gang "train" waits: only 2 of 3 pods exist.`)
	train.add(1)
	train.runs(3)
}

func TestGatedMemberKeepsItsGangFromBeingTried(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=3")
	train := s.pods("train", 2, inGang("train", 3))
	train.add(1, gated)
	train.waits(2, "MembersMissing", "only 2 of 3", "1 with a scheduling gate")
	if n := s.metric(plans) + s.metric("scheduler_schedule_attempts_total"); n != 0 {
		t.Errorf("the gang was tried %v times", n)
	}
	s.update("train-2", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	train.runs(3)
}

func TestReplacementGetsThePlaceOfATerminatingMember(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	train := s.gang("train", 2)
	train.runs(2)
	// By the time that this is reported, the rival is a second older than the replacement.
	rival := s.pods("rival", 1)
	s.pods("proof", 1, inGang("proof", 2)).waits(1, "MembersMissing")
	rival.waits(1, "Unschedulable")

	s.terminate("train-0")
	train.add(1)
	train.waitsBeside(1, 1, "Unschedulable", `Gang "train" waits`)
	s.remove("train-0")
	train.runs(2)
	rival.waits(1, "Unschedulable")
}

func TestTerminatingAndFailedMembersDoNotCount(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	train := s.gang("train", 3)
	train.runs(3)
	train.end(1, v1.PodFailed)
	s.terminate("train-1")
	train.add(1)
	train.waitsBeside(1, 1, "MembersMissing", "only 2 of 3", "1 terminating")
	train.add(1)
	train.runs(3)
}

func TestSucceededMemberCountsForItsOwnRunOnly(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	train := s.gang("train", 3)
	train.runs(3)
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
	s := begin(t)
	s.nodes(1, "cpu=8")
	ours := s.pods("ours", 1, inGang("train", 2))
	s.pods("unbound", 1, inGang("train", 2), scheduledBy("another"))
	ours.waits(1, "MembersMissing", "only 1 of 2", "1 with another schedulerName")
	s.pods("bound", 1, inGang("train", 2), boundTo("n1"))
	ours.runs(1)
}

func TestSurplusIsPlacedAsRoomAllowsAfterGangsThatNeedTheirs(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	elastic := s.pods("elastic", 5, inGang("elastic", 2))
	elastic.waitsBeside(2, 3, "Unschedulable")
	rigid := s.gang("rigid", 2)
	rigid.waits(2, "Unschedulable")

	s.nodes(1, "cpu=3")
	rigid.runs(2)
	elastic.waitsBeside(3, 2, "Unschedulable", `Gang "elastic" has its minimum`)
	s.nodes(1, "cpu=1")
	elastic.waitsBeside(4, 1, "Unschedulable")
}

func TestSmallMembersMakeTheMinimumWhereLargeOnesCannot(t *testing.T) {
	s := prepare(t)
	s.nodes(1, "cpu=4")
	large := s.pods("large", 1, inGang("train", 3), asks("cpu=4"))
	small := s.pods("small", 3, inGang("train", 3))
	s.startMuster()
	small.runs(3)
	large.waits(1, "Unschedulable", "has its minimum")
}

func TestMinimumChangesWhilePodsWait(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=2")
	train := s.gang("train", 3)
	train.waits(3, "Unschedulable")
	s.kubectl("label", "pod", "train-0", "--overwrite", "muster.dev/min-count=2")
	train.waits(3, "InvalidValue", "muster.dev/min-count is 2 on pod train-0 but 3 on pod train-1")
	s.kubectl("label", "pod", "--all", "--overwrite", "muster.dev/min-count=2")
	train.runs(2)
}

func TestPodThatLeavesItsGangIsScheduledAsUsual(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=2")
	train := s.pods("train", 1, inGang("train", 2))
	train.waits(1, "MembersMissing")
	s.kubectl("label", "pod", "train-0", "muster.dev/gang-", "muster.dev/min-count-")
	train.runs(1)
}

func TestGangsOfTheSameNameInTwoNamespacesAreStrangers(t *testing.T) {
	s, other := begin(t), prepare(t)
	s.nodes(1, "cpu=2")
	here, there := s.pods("train", 1, inGang("train", 2)), other.pods("train", 1, inGang("train", 2))
	here.waits(1, "MembersMissing")
	there.waits(1, "MembersMissing")
}
