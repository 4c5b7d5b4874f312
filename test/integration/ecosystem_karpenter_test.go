//go:build ecosystem

package integration

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/test/cluster"
)

// karpenterFixture gives the test a control plane of its own with the real Karpenter, and the manual's NodePool with another limit.
func karpenterFixture(t *testing.T, nodes int, timeout string) *fixture {
	t.Helper()
	t.Parallel()
	f := newFixture(t, startPlaneWithKarpenter(t))
	f.timeout = 2 * time.Minute // Karpenter looks at a node several times before it removes it.
	f.apply(`{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}, spec: {nodeRegistrationDelay: 2s}}`)
	f.kubectl("apply", "--filename", filepath.Join(cluster.Root(), "manifests", "autoscaling", "nodepool.yaml"))
	f.editPool(`{"disruption": {"consolidateAfter": "0s"}}`)
	f.limitPool(nodes)
	f.enableAutoscaling(timeout)
	f.startMuster()
	return f
}

func startPlaneWithKarpenter(t *testing.T) *controlPlane {
	t.Helper()
	plane := startPlane(t, cluster.Options{Version: version, Kubelets: true})
	t.Cleanup(plane.Stop)
	karpenter, err := plane.StartKarpenter(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if lines := strings.Split(karpenter.Log(), "\n"); t.Failed() {
			t.Logf("Karpenter's log ends:\n%s", strings.Join(lines[max(0, len(lines)-20):], "\n"))
		}
	})
	return plane
}

func (f *fixture) editPool(spec string) {
	f.t.Helper()
	f.kubectl("patch", "nodepool", "gpu", "--type=merge", `--patch={"spec": `+spec+"}")
}

func (f *fixture) limitPool(nodes int) {
	f.t.Helper()
	f.editPool(fmt.Sprintf(`{"limits": {"nvidia.com/gpu": %d}}`, 8*nodes))
}

func wholeNode(t *v1.PodTemplateSpec) {
	requests("cpu=1 gpu=8")(t)
	t.Spec.Tolerations = []v1.Toleration{{Key: "nvidia.com/gpu", Operator: v1.TolerationOpExists}}
}

// rents waits until Karpenter has that many nodes and no more on their way, and returns their number in each zone.
func (f *fixture) rents(count int) (zones map[string]int) {
	f.t.Helper()
	f.eventually(func() error {
		zones = map[string]int{}
		nodes := 0
		for _, node := range f.listNodes() {
			if node.Labels["karpenter.sh/nodepool"] != "" {
				zones[node.Labels[v1.LabelTopologyZone]]++
				nodes++
			}
		}
		if claims := len(strings.Fields(f.kubectl("get", "nodeclaims", "--output=name"))); nodes != count || claims != count {
			time.Sleep(time.Second) // kubectl is costly.
			return fmt.Errorf("Karpenter has %d NodeClaims and the nodes %v, want %d", claims, zones, count)
		}
		return nil
	})
	return zones
}

// launched returns how many nodes Karpenter has ever asked its cloud for.
func (f *fixture) launched() int {
	f.t.Helper()
	return len(strings.Fields(f.kubectl("get", "events", "--namespace=default", "--field-selector=reason=Launched,involvedObject.kind=NodeClaim", "--output=name")))
}

func TestEcosystemKarpenterGrowsOneOfThreeZones(t *testing.T) {
	f := karpenterFixture(t, 40, "15m")
	f.gang("train", 12, wholeNode, inOneZone).runs(12)
	f.placeholders(0, "")
	f.keeps(0)
	if zones := f.rents(12); len(zones) != 1 || f.launched() != 12 {
		t.Errorf("the nodes are in %v, and %d were launched", zones, f.launched())
	}
}

func TestEcosystemKarpenterGetsItsNodesBackAtThePoolsLimit(t *testing.T) {
	f := karpenterFixture(t, 4, "20s")
	train := f.gang("train", 6, wholeNode)
	f.keeps(4)
	train.waits(6, "ProvisioningDeferred", "4 nodes came, and room is missing for 2 pods (cpu: 2, nvidia.com/gpu: 16)", "It asks again at")
	f.event("Pod/train-0", "ProvisioningGaveUp", "4 nodes came")
	f.rents(0)

	f.limitPool(6)
	train.runs(6)
}

func TestEcosystemKarpenterServesRivalsForALimitedPoolInOrder(t *testing.T) {
	f := karpenterFixture(t, 4, "15m")
	first := f.gang("first", 3, wholeNode, inOneZone, annotation(cluster.RunTimeAnnotation, "5s"))
	second := f.gang("second", 3, wholeNode, inOneZone, func(t *v1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Limits = resources("cpu=2 gpu=8") })
	second.waits(3, "ProvisioningDeferred", `after gang "first"`)
	first.runsAheadOf(3, second)
	second.runs(3)
}

func TestEcosystemKarpenterLeavesTheRoomOfDaemons(t *testing.T) {
	f := karpenterFixture(t, 4, "15m")
	daemons := f.daemonSet("agent", wholeNode, requests("cpu=1"), scheduledBy("muster"))
	f.gang("train", 2, wholeNode, requests("cpu=62 gpu=8")).runs(2)
	daemons.runs(2)
}

func TestEcosystemKarpenterKeepsTheRoomThatAPreemptionHasFreed(t *testing.T) {
	f := karpenterFixture(t, 3, "15m")
	lingering := func(t *v1.PodTemplateSpec) {
		t.Annotations[cluster.SlowStopAnnotation], t.Spec.TerminationGracePeriodSeconds = "true", new(int64(300))
	}
	quick, slow := f.pods("quick", 1, wholeNode), f.pods("slow", 1, wholeNode, lingering)
	bystander := f.pods("bystander", 1, wholeNode, f.urgent())
	quick.runs(1)
	slow.runs(1)
	bystander.runs(1)
	nodes := quick.perNode()
	maps.Copy(nodes, slow.perNode())

	urgent := f.gang("urgent", 2, wholeNode, f.urgent())
	urgent.waits(2, "Preempting")
	f.keeps(2)
	quick.runs(0)
	// This node becomes empty later than the victim's. Once it has gone, Karpenter has had its chance with both.
	for node := range bystander.perNode() {
		f.kubectl("cordon", node)
	}
	f.remove("bystander-0")
	f.rents(2)
	f.remove("slow-0")
	urgent.runs(2)
	if got := urgent.perNode(); !maps.Equal(got, nodes) {
		t.Errorf("the gang runs on %v, want %v", got, nodes)
	}
}

func TestEcosystemKarpenterGoesOnWhenMusterIsKilled(t *testing.T) {
	f := karpenterFixture(t, 2, "15m")
	train := f.gang("train", 4, wholeNode, inOneZone)
	f.keeps(2)
	f.muster.Kill()
	f.limitPool(12)
	f.rents(4)
	f.startMuster()
	train.runs(4)
	f.placeholders(0, "")
	f.keeps(0)
	if zones := f.rents(4); len(zones) != 1 || f.launched() != 4 {
		t.Errorf("the nodes are in %v, and %d were launched", zones, f.launched())
	}
}

func TestEcosystemKarpenterGrowsAnotherZoneIfOneIsSoldOut(t *testing.T) {
	f := karpenterFixture(t, 1, "25s")
	train := f.gang("train", 3, wholeNode, inOneZone)
	f.keeps(1)
	var soldOut string
	for soldOut = range f.rents(1) {
		// Drift would have Karpenter replace the node, but only once Muster has let it go.
		f.editPool(`{"limits": {"nvidia.com/gpu": 96}, "template": {"spec": {"requirements": [{"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["` + soldOut + `"]}]}}}`)
	}
	f.event("Pod/train-0", "TryingAnotherDomain", "1 node came in topology.kubernetes.io/zone="+soldOut)
	train.runs(3)
	f.placeholders(0, "")
	if zones := f.rents(3); len(zones) != 1 || zones[soldOut] > 0 {
		t.Errorf("the nodes are in %v, and %s is sold out", zones, soldOut)
	}
}

func TestEcosystemKarpenterGetsItsNodesBackWhenTheGangIsDeleted(t *testing.T) {
	f := karpenterFixture(t, 2, "15m")
	f.job("train", 3, 3, nil, wholeNode, inOneZone)
	f.keeps(2)
	f.kubectl("delete", "job", "train")
	f.placeholders(0, "")
	f.rents(0)
}
