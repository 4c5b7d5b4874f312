package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

const plans = "muster_plan_duration_seconds_count"

func TestGangThatFitsStartsWhole(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=2")
	s.gang("train", 4).runsOn("n1", "n1", "n2", "n2")
	s.event("Pod/train-0", "GangStarted", `Gang "train" started with 4 pods.`)
	if n := s.metric(plans); n != 1 {
		t.Errorf("the gang was planned %v times, want once", n)
	}
}

func TestWaitingGangHoldsNothing(t *testing.T) {
	s := begin(t)
	s.nodes(3, "cpu=3")
	s.gang("large", 10).waits(10, "Unschedulable")
	s.pods("lone", 1, asks("cpu=3")).runs(1)
}

func TestGangThatCannotFitWaitsQuietlyWhileOthersRun(t *testing.T) {
	s := begin(t)
	s.nodes(1, "gpu=6")
	s.nodes(3, "gpu=2")
	train := s.gang("train", 3, asks("gpu=4"))
	train.waits(3, "Unschedulable")
	planned := s.metric(plans)

	s.pods("others", 12, asks("gpu=1")).runs(12)
	train.waits(3, "Unschedulable")
	if n := s.metric(plans) - planned; n != 0 {
		t.Errorf("pods that only take room caused %v more plans", n)
	}
}

func TestAutoscalerSeesEveryMemberAndItsNodeStartsTheGang(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=1")
	train := s.gang("train", 3)
	train.waits(3, "Unschedulable", `Gang "train" waits`, "Insufficient cpu")
	s.nodes(1, "cpu=1")
	train.runs(3)
}

func TestGangWaitsInAClusterWithoutNodes(t *testing.T) {
	s := begin(t)
	train := s.gang("train", 2)
	train.waits(2, "Unschedulable", `Gang "train" waits`)
	s.nodes(1, "cpu=2")
	train.runs(2)
}

func TestWaitingGangIsWokenBy(t *testing.T) {
	for name, test := range map[string]func(s *story) (free func()){
		"a deleted pod": func(s *story) func() {
			s.pods("other", 1, boundTo(s.nodes(1, "cpu=2")))
			return func() { s.remove("other-0") }
		},
		"a finished pod": func(s *story) func() {
			other := s.pods("other", 1, boundTo(s.nodes(1, "cpu=2")))
			return func() { other.end(1, v1.PodSucceeded) }
		},
		"a lifted taint": func(s *story) func() {
			s.nodes(1, "cpu=2", tainted)
			return func() { s.kubectl("taint", "node", "n1", "reserved-") }
		},
		"a toleration on its last member": func(s *story) func() {
			s.nodes(1, "cpu=1")
			s.nodes(1, "cpu=1", tainted)
			return func() {
				s.update("train-1", "", func(pod *v1.Pod) {
					pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: "reserved", Operator: v1.TolerationOpExists})
				})
			}
		},
		"a node that grew": func(s *story) func() {
			s.nodes(1, "cpu=1")
			return func() {
				s.kubectl("patch", "node", "n1", "--subresource=status", `--patch={"status":{"allocatable":{"cpu":"2"}}}`)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			free := test(s)
			train := s.gang("train", 2)
			train.waits(2, "Unschedulable")
			free()
			train.runs(2)
		})
	}
}

func TestEventThatHelpsOnlyAnotherShapeWakesTheGang(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=1")
	train := s.pods("train", 1, inGang("train", 2))
	train.add(1, asks("gpu=1"))
	train.waits(2, "Unschedulable")
	s.nodes(1, "gpu=1")
	train.runsOn("n1", "n2")
}

func TestTwoGangsThatEachFitAloneDoNotDeadlock(t *testing.T) {
	s := prepare(t)
	s.nodes(3, "cpu=2")
	a, b := s.pods("a", 0, inGang("a", 4)), s.pods("b", 0, inGang("b", 4))
	s.startMuster()
	for range 4 {
		a.add(1)
		b.add(1)
	}
	a.runs(4)
	b.waits(4, "Unschedulable")
	a.end(4, v1.PodSucceeded)
	b.runs(4)
}

func TestFreedRoomGoesToTheHigherPriorityAndThenTheOlderGang(t *testing.T) {
	s := begin(t)
	s.pods("other", 1, asks("cpu=2"), boundTo(s.nodes(1, "cpu=2")))
	older := s.gang("older", 2)
	older.waits(2, "Unschedulable")
	younger := s.gang("younger", 2)
	younger.waits(2, "Unschedulable")
	// A gang has the priority of its highest member.
	high := s.pods("high", 1, inGang("high", 2))
	high.add(1, s.urgent())
	high.waits(2, "Unschedulable")

	s.remove("other-0")
	high.runs(2)
	high.end(2, v1.PodSucceeded)
	older.runs(2)
	younger.waits(2, "Unschedulable")
}

func TestRulesCountBetweenMembers(t *testing.T) {
	t.Run("anti-affinity", func(t *testing.T) {
		s := begin(t)
		s.nodes(2, "cpu=8")
		train := s.gang("train", 3, apartFrom("train"))
		train.waits(3, "Unschedulable", "anti-affinity")
		s.nodes(1, "cpu=1")
		train.runsOn("n1", "n2", "n3")
	})
	t.Run("host ports", func(t *testing.T) {
		s := begin(t)
		s.nodes(1, "cpu=8")
		train := s.gang("train", 2, hostPort)
		train.waits(2, "Unschedulable", "free ports")
		s.nodes(1, "cpu=1")
		train.runsOn("n1", "n2")
	})
	t.Run("affinity to a smaller sibling", func(t *testing.T) {
		s := begin(t)
		s.nodes(2, "cpu=8")
		s.nodes(1, "cpu=5", nodeLabel("role", "head"))
		workers := s.pods("workers", 2, inGang("ray", 3), asks("cpu=2"), near("head", v1.LabelHostname))
		s.pods("head", 1, inGang("ray", 3), selecting("role", "head"))
		workers.runsOn("n3", "n3")
	})
	t.Run("topology spread", func(t *testing.T) {
		s := begin(t)
		s.nodes(1, "cpu=64")
		s.nodes(1, "cpu=2")
		s.gang("train", 5, spreadOver(v1.LabelHostname)).runsOn("n1", "n1", "n1", "n2", "n2")
	})
	t.Run("taints", func(t *testing.T) {
		s := begin(t)
		s.nodes(1, "cpu=1")
		s.nodes(1, "cpu=8", tainted)
		picky := s.pods("picky", 1, inGang("train", 3))
		s.pods("tolerant", 2, inGang("train", 3), tolerant).runsOn("n2", "n2")
		picky.runsOn("n1")
	})
	t.Run("scores", func(t *testing.T) {
		s := begin(t)
		s.nodes(3, "cpu=8 memory=8Gi")
		s.gang("train", 3, asks("cpu=1 memory=1Gi")).runsOn("n1", "n2", "n3")
	})
}
