package integration

import (
	"errors"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestDaemonSetsGetTheirRoomOnNewNodesFirst(t *testing.T) {
	f := newFixture(t)
	daemons := f.daemonSet("agent")
	f.daemonSet("unrelated", selecting("example.com/pool", "other"))
	f.startMuster()
	large, fitting := f.gang("large", 2, requests("cpu=8"), f.urgent()), f.gang("fitting", 2, requests("cpu=7"))
	large.waits(2, "Unschedulable")
	f.nodes(2, "cpu=8")
	fitting.runsAheadOf(2, large)
	if held := f.metric(`muster_holds{purpose="daemon"}`); held != 2 {
		t.Errorf("%v daemons have room held, want 2", held)
	}
	f.plugin().says("why large", 0, "DaemonSets (2 pods)")

	// The holds end with the DaemonSet.
	f.kubectl("delete", "daemonset", daemons.name)
	f.eventually(func() error {
		if bound, _ := fitting.list(); len(bound) > 0 {
			return errors.New("the urgent gang has not preempted")
		}
		return nil
	})
}

func TestDaemonThatMusterPlacesUsesTheRoomThatIsHeldForIt(t *testing.T) {
	f := newFixture(t)
	daemons := f.daemonSet("agent", scheduledBy("muster"))
	f.startMuster()
	train := f.gang("train", 2, requests("cpu=7"))
	train.waits(2, "Unschedulable")
	f.nodes(2, "cpu=8")
	train.runs(2)
	daemons.runs(2)
	f.nodes(1, "cpu=2")
	daemons.runs(3)
	f.pods("beside", 1).runs(1)
}

func TestGangKeepsItsPlaceWhileNewNodesHaveStartupTaints(t *testing.T) {
	f := startFixture(t)
	train := f.gang("train", 2)
	train.waits(2, "Unschedulable")
	later := f.pods("later", 1)
	f.nodes(2, "cpu=1", func(n *v1.Node) {
		n.Spec.Taints = []v1.Taint{{Key: "node.cilium.io/agent-not-ready", Effect: v1.TaintEffectNoSchedule}}
	})
	train.waits(2, "Unschedulable", "until they have lost their start-up taints")
	f.kubectl("taint", "node", "n1", "node.cilium.io/agent-not-ready-")
	later.waits(1, "Unschedulable", `held for gang "train"`)
	f.kubectl("taint", "node", "n2", "node.cilium.io/agent-not-ready-")
	train.runsAheadOf(2, later)
}
