package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

const plans = "muster_plan_duration_seconds_count"

func TestGangThatFitsStartsWhole(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=2")
	f.gang("train", 4).runsOn("n1", "n1", "n2", "n2")
	f.event("Pod/train-0", "GangStarted", `Gang "train" started with 4 pods.`)
	if n := f.metric(plans); n != 1 {
		t.Errorf("the gang was planned %v times, want once", n)
	}
}

func TestWaitingGangHoldsNothing(t *testing.T) {
	f := startFixture(t)
	f.nodes(3, "cpu=3")
	f.gang("large", 10).waits(10, "Unschedulable")
	f.pods("lone", 1, requests("cpu=3")).runs(1)
}

func TestGangThatCannotFitWaitsQuietlyWhileOthersRun(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "gpu=6")
	f.nodes(3, "gpu=2")
	train := f.gang("train", 3, requests("gpu=4"))
	train.waits(3, "Unschedulable")
	planned := f.metric(plans)

	f.pods("others", 12, requests("gpu=1")).runs(12)
	train.waits(3, "Unschedulable")
	if n := f.metric(plans) - planned; n != 0 {
		t.Errorf("pods that only take room caused %v more plans", n)
	}
}

func TestAutoscalerSeesEveryMemberAndItsNodeStartsTheGang(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	train := f.gang("train", 3)
	train.waits(3, "Unschedulable", `Gang "train" waits`, "Insufficient cpu")
	f.nodes(1, "cpu=1")
	train.runs(3)
}

func TestGangWaitsInAClusterWithoutNodes(t *testing.T) {
	f := startFixture(t)
	train := f.gang("train", 2)
	train.waits(2, "Unschedulable", `Gang "train" waits`)
	f.nodes(1, "cpu=2")
	train.runs(2)
}

func TestWaitingGangIsWokenBy(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(f *fixture) (free func()){
		"a deleted pod": func(f *fixture) func() {
			f.pods("other", 1, boundTo(f.nodes(1, "cpu=2")))
			return func() { f.remove("other-0") }
		},
		"a finished pod": func(f *fixture) func() {
			other := f.pods("other", 1, boundTo(f.nodes(1, "cpu=2")))
			return func() { other.end(1, v1.PodSucceeded) }
		},
		"a lifted taint": func(f *fixture) func() {
			f.nodes(1, "cpu=2", tainted)
			return func() { f.kubectl("taint", "node", "n1", "reserved-") }
		},
		"a toleration on its last member": func(f *fixture) func() {
			f.nodes(1, "cpu=1")
			f.nodes(1, "cpu=1", tainted)
			return func() {
				f.update("train-1", "", func(pod *v1.Pod) {
					pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: "reserved", Operator: v1.TolerationOpExists})
				})
			}
		},
		"a node that grew": func(f *fixture) func() {
			f.nodes(1, "cpu=1")
			return func() {
				f.kubectl("patch", "node", "n1", "--subresource=status", `--patch={"status":{"allocatable":{"cpu":"2"}}}`)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			free := test(f)
			train := f.gang("train", 2)
			train.waits(2, "Unschedulable")
			free()
			train.runs(2)
		})
	}
}

func TestEventThatHelpsOnlyAnotherShapeWakesTheGang(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=1")
	train := f.pods("train", 1, inGang("train", 2))
	train.add(1, requests("gpu=1"))
	train.waits(2, "Unschedulable")
	f.nodes(1, "gpu=1")
	train.runsOn("n1", "n2")
}

func TestTwoGangsThatEachFitAloneDoNotDeadlock(t *testing.T) {
	f := newFixture(t)
	f.nodes(3, "cpu=2")
	a, b := f.pods("a", 0, inGang("a", 4)), f.pods("b", 0, inGang("b", 4))
	f.startMuster()
	f.syncWithMuster() // Of the pods that it finds at its start, it cannot tell which came first.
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
	f := startFixture(t)
	f.pods("other", 1, requests("cpu=2"), boundTo(f.nodes(1, "cpu=2")))
	older := f.gang("older", 2)
	older.waits(2, "Unschedulable")
	younger := f.gang("younger", 2)
	younger.waits(2, "Unschedulable")
	// A gang has the priority of its highest member.
	high := f.pods("high", 1, inGang("high", 2))
	high.add(1, f.urgent())
	high.waits(2, "Unschedulable")

	f.remove("other-0")
	high.runs(2)
	high.end(2, v1.PodSucceeded)
	older.runs(2)
	younger.waits(2, "Unschedulable")
}

func TestRulesCountBetweenMembers(t *testing.T) {
	t.Parallel()
	t.Run("anti-affinity", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(2, "cpu=8")
		train := f.gang("train", 3, antiAffinityTo("train"))
		train.waits(3, "Unschedulable", "anti-affinity")
		f.nodes(1, "cpu=1")
		train.runsOn("n1", "n2", "n3")
	})
	t.Run("host ports", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(1, "cpu=8")
		train := f.gang("train", 2, hostPort)
		train.waits(2, "Unschedulable", "free ports")
		f.nodes(1, "cpu=1")
		train.runsOn("n1", "n2")
	})
	t.Run("affinity to a smaller sibling", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(2, "cpu=8")
		f.nodes(1, "cpu=5", nodeLabel("role", "head"))
		workers := f.pods("workers", 2, inGang("ray", 3), requests("cpu=2"), affinityTo("head", v1.LabelHostname))
		f.pods("head", 1, inGang("ray", 3), selecting("role", "head"))
		workers.runsOn("n3", "n3")
	})
	t.Run("topology spread", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(1, "cpu=64")
		f.nodes(1, "cpu=2")
		f.gang("train", 5, spreadOver(v1.LabelHostname)).runsOn("n1", "n1", "n1", "n2", "n2")
	})
	t.Run("taints", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(1, "cpu=1")
		f.nodes(1, "cpu=8", tainted)
		intolerant := f.pods("intolerant", 1, inGang("train", 3))
		f.pods("tolerant", 2, inGang("train", 3), tolerant).runsOn("n2", "n2")
		intolerant.runsOn("n1")
	})
	t.Run("scores", func(t *testing.T) {
		f := startFixture(t)
		f.nodes(3, "cpu=8 memory=8Gi")
		f.gang("train", 3, requests("cpu=1 memory=1Gi")).runsOn("n1", "n2", "n3")
	})
}
