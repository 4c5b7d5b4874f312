package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const kueuePodSet = "kueue.x-k8s.io/podset-"

func inSegments(size string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Annotations["muster.dev/segment-size"], t.Annotations["muster.dev/segment-topology"] = size, gkeRack
	}
}

func TestEachSegmentLiesInOneRack(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:1")
	train := f.job("train", 4, 4, minCount("all"), oneGPU, inSegments("2"))
	train.waits(4, "Unschedulable", "4 pods at once, in whole segments of 2, each in one domain of "+gkeRack)
	f.event("Job/train", "Unschedulable", "3 of 4 pods fit, the last segment with only 1 of 2 in the best domain")
	f.tree("b1:2")
	train.liesIn("a1 a1 b1 b1", "b1 b1 a1 a1")
}

func TestOnlyWholeSegmentsStartAboveTheMinimum(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:1")
	train := f.pods("train", 0, inGang("train", 2), oneGPU, inSegments("2")).ranked(0, 1, 2)
	train.waitsPartlyBound(2, 1, "MembersMissing", "only 1 of 2 pods of segment 1 exist")
	train.ranked(3).waitsPartlyBound(2, 2, "Unschedulable")
	f.tree("a2:1")
	train.liesIn("a1 a1 a2 a2")
}

func TestPreemptionFreesWholeSegments(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:1 a2:2 a3:1 a4:2 a5:2")
	for _, node := range []int{1, 2, 4, 5, 6, 7} {
		f.pods(fmt.Sprint("low", node), 1, oneGPU, runningOn(fmt.Sprint("n", node)))
	}
	f.syncWithMuster()
	urgent := f.job("urgent", 4, 4, minCount("all"), oneGPU, inSegments("2"), f.urgent())
	f.terminating(2)
	f.remove("low2-0", "low7-0")
	urgent.liesIn("a2 a2 a5 a5", "a5 a5 a2 a2")
}

func TestBadSegmentsAffectOnlyTheirOwnGang(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:4")
	f.gang("zero", 2, inSegments("0")).waits(2, "InvalidValue", `muster.dev/segment-size is "0"`)
	f.gang("unranked", 2, inSegments("2")).waits(2, "InvalidValue", "has no rank")
	f.pods("twice", 0, inGang("twice", 2), inSegments("2")).ranked(1, 1).waits(2, "InvalidValue", "both have rank 1")
	f.job("short", 3, 3, minCount("all"), inSegments("2")).waits(3, "MembersMissing", "multiples of 2")
	f.job("rounded", 4, 4, minCount("3"), oneGPU, inSegments(" 2 ")).runs(4)
}

func TestRoleHasATopologyOfItsOwn(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:1 a2:1")
	f.nodes(1, "cpu=8")
	launcher := f.pods("launcher", 1, inGang("mpi", 3), inRole("launcher", 1), requests("cpu=8"))
	workers := f.pods("workers", 2, inGang("mpi", 3), inRole("worker", 2), oneGPU, annotation("muster.dev/role-required-topology", gkeRack))
	launcher.waits(1, "Unschedulable", `2 pods of role "worker" at once in one domain of `+gkeRack)
	f.tree("a2:1")
	workers.liesIn("a2 a2")
	launcher.runsOn("n3")
}

func TestTopologyWaitTurnsARequirementIntoAPreference(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:1 b1:1 b2:1 c1:1")
	patient := f.gang("patient", 2, oneGPU, inOneGKERack, annotation("muster.dev/topology-wait", "1h"))
	patient.waits(2, "Unschedulable", "by its muster.dev/topology-wait, the topology becomes a preference")
	f.gang("hasty", 2, oneGPU, inOneGKERack, annotation("muster.dev/topology-wait", "2s")).runsOn("n2", "n3")
	patient.waits(2, "Unschedulable")
}

func TestKueuesAnnotationsMeanTheSameHere(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:1 b1:2 b2:2")
	f.job("slices", 4, 4, minCount("all"), oneGPU, annotation(kueuePodSet+"required-topology", gkeBlock),
		annotation(kueuePodSet+"slice-required-topology", gkeRack), annotation(kueuePodSet+"slice-size", "2")).liesIn("b1 b1 b2 b2", "b2 b2 b1 b1")
	required := f.job("required", 4, 4, minCount("all"), annotation(kueuePodSet+"required-topology", gkeRack), requests("cpu=2"))
	required.waits(4, "Unschedulable", "in one domain of "+gkeRack)
	f.job("preferred", 3, 3, minCount("all"), annotation(kueuePodSet+"preferred-topology", gkeRack), requests("cpu=2")).liesIn("a1 a1 a1")
}

func TestPodsThatKueueHasPinnedStayWhereItPutThem(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:1 a2:1")
	train := f.pods("train", 0, inGang("train", 2), oneGPU, annotation("kueue.x-k8s.io/podset-required-topology", gkeRack))
	train.add(1, selecting(v1.LabelHostname, "n1"))
	train.add(1, selecting(v1.LabelHostname, "n2"))
	train.runs(2)
}

func TestSelectorForOneLevelLeavesKueuesSlicesInForce(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:1")
	f.job("train", 4, 4, minCount("all"), oneGPU, selecting(gkeBlock, "a"), annotation(kueuePodSet+"required-topology", gkeBlock),
		annotation(kueuePodSet+"slice-required-topology", gkeRack), annotation(kueuePodSet+"slice-size", "2")).waits(4, "Unschedulable", "in whole segments of 2")
}

func TestKueuesGroupSharesADomainAndLeavesOtherRolesOut(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:1 a2:2")
	f.nodes(1, "cpu=8")
	inGroup := []podOption{inGang("g", 4), oneGPU, annotation(kueuePodSet+"required-topology", gkeRack), annotation(kueuePodSet+"group-name", "x")}
	f.pods("launcher", 1, inGang("g", 4), inRole("launcher", 1), requests("cpu=8"))
	leader := f.pods("leader", 1, append(inGroup, inRole("leader", 1))...)
	f.pods("workers", 2, append(inGroup, inRole("worker", 2))...).waits(2, "Unschedulable", "in one domain of "+gkeRack)
	f.tree("a2:1")
	leader.liesIn("a2")
}

func TestKueuesSlicesNeedNoRanks(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:1")
	train := f.gang("train", 4, oneGPU, annotation(kueuePodSet+"slice-required-topology", gkeRack), annotation(kueuePodSet+"slice-size", "2"))
	train.waits(4, "Unschedulable", "in whole segments of 2")
	f.tree("a2:1")
	train.runs(4)
}

func TestWholeSegmentStartsBesideOneThatCannotBeMended(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2")
	train := f.pods("train", 0, inGang("train", 2), oneGPU, inSegments("2")).ranked(0, 1)
	train.runs(2)
	bound, _ := train.list()
	f.kubectl("cordon", bound[1].Spec.NodeName)
	f.remove("train-1")
	train.ranked(1, 2, 3).waitsPartlyBound(1, 3, "Unschedulable")
	f.tree("a2:2")
	train.liesIn("a1 a2 a2")
}

func TestJobInWavesStartsNoSegmentBeforeAllItsPodsExist(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2 a2:2")
	train := f.job("train", 2, 4, minCount("all"), oneGPU, inSegments("2"))
	train.runs(2)
	f.nextSecond()
	train.end(1, v1.PodSucceeded)
	train.waitsPartlyBound(1, 1, "MembersMissing", "segment 1")
	train.end(1, v1.PodSucceeded)
	train.runs(2)
}

func TestRoleAboveTheMinimumKeepsItsTopology(t *testing.T) {
	f := newFixture(t)
	for range 4 {
		for _, name := range []string{"a", "b", "c"} {
			f.nodes(1, "cpu=2 gpu=1", nodeLabel(rack, name), nodeLabel(gkeRack, name))
		}
	}
	f.configure(musterProfile("topology: {levels: []}"))
	f.pods("head", 2, inGang("g", 2), inRole("head", 2))
	workers := f.pods("workers", 4, inGang("g", 2), inRole("worker", 0), oneGPU, annotation("muster.dev/role-required-topology", rack))
	f.startMuster()
	workers.liesIn("a a a a", "b b b b", "c c c c")
}
