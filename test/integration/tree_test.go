package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gkeBlock = "cloud.google.com/gce-topology-block"
	gkeRack  = "cloud.google.com/gce-topology-subblock"
	rankKey  = "muster.dev/rank"
)

var (
	oneGPU       = requests("gpu=1")
	inOneGKERack = annotation("muster.dev/required-topology", gkeRack)
)

// tree adds racks such as "a1:3", which is three nodes in rack 1 of block a. Each node has one GPU.
func (f *fixture) tree(racks string) {
	f.t.Helper()
	for rack := range strings.FieldsSeq(racks) {
		size, err := strconv.Atoi(rack[3:])
		f.must(err)
		f.nodes(size, "cpu=2 gpu=1", nodeLabel(gkeBlock, rack[:1]), nodeLabel(gkeRack, rack[1:2]))
	}
}

// ranked makes bare pods with the given ranks.
func (p *podSet) ranked(ranks ...int) *podSet {
	p.t.Helper()
	for _, rank := range ranks {
		p.add(1, label(rankKey, strconv.Itoa(rank)))
	}
	return p
}

// racksByRank waits until count pods are bound, and returns their racks, such as "a1", by the number in a label.
func (p *podSet) racksByRank(count int, key string) (racks []string) {
	p.t.Helper()
	p.runs(count)
	bound, _ := p.list()
	rank := func(pod v1.Pod) int {
		n, _ := strconv.Atoi(pod.Labels[key]) // Pods without a rank keep the order of their names.
		return n
	}
	slices.SortStableFunc(bound, func(a, b v1.Pod) int { return rank(a) - rank(b) })
	for _, pod := range bound {
		node, err := p.Client.CoreV1().Nodes().Get(p.ctx, pod.Spec.NodeName, metav1.GetOptions{})
		p.must(err)
		racks = append(racks, node.Labels[gkeBlock]+node.Labels[gkeRack])
	}
	return racks
}

// liesIn checks the rack of each pod, by its rank. Any of the wanted orders will do.
func (p *podSet) liesIn(wanted ...string) {
	p.t.Helper()
	count, key := len(strings.Fields(wanted[0])), batchv1.JobCompletionIndexAnnotation
	if p.options != nil {
		key = rankKey
	}
	if got := strings.Join(p.racksByRank(count, key), " "); !slices.Contains(wanted, got) {
		p.t.Fatalf("%s lies in %q, want one of %q", p.name, got, wanted)
	}
}

func TestGangWithGPUsIsCompactWithoutAsking(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2 a2:2 b1:4 b2:3 b3:2 c1:4 c2:4 c3:4")
	f.job("six", 6, 6, minCount("all"), oneGPU).liesIn("b1 b1 b1 b1 b3 b3", "b3 b3 b1 b1 b1 b1")
	f.event("Job/six", "GangStarted", "It spans 2 racks in 1 block.")
	f.job("three", 3, 3, minCount("all"), oneGPU).liesIn("b2 b2 b2")
	if log := f.muster.Log(); !strings.Contains(log, gkeRack) {
		t.Errorf("the log does not name the levels:\n%s", log)
	}
}

func TestRacksOfOneNameInTwoBlocksAreTwoDomains(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2 b1:1")
	train := f.job("train", 3, 3, nil, oneGPU, inOneGKERack)
	f.event("Job/train", "Unschedulable", "2 of 3 pods fit in the best domain, "+gkeRack+"=1 in block a; the other, train-")
	f.plugin().says("why train", 0, "the best domain, "+gkeRack+"=1 in block a", "needs nvidia.com/gpu: 1")
	if drawn := f.plugin().says("nodes", 0, "block a ..", "`- rack 1 ..", "3 nvidia.com/gpu on 3 nodes"); !strings.Contains(drawn, "\n   |- n1 ") {
		t.Errorf("n1 is not drawn under its rack:\n%s", drawn)
	}
	f.plugin().says("nodes --by "+gkeRack, 0, "1 in block a ..", "1 in block b .")
	f.kubectl("label", "node", "n3", "--overwrite", gkeBlock+"=a")
	train.runs(3)
}

func TestNodesOutsideTheTreeAreUsedLast(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1 gpu=1")
	f.nodes(1, "cpu=1 gpu=1", nodeLabel(gkeRack, "1"))
	f.tree("a1:2")
	f.plugin().reading(f.jobManifest("pair", 2, minCount("all"), oneGPU)).says("fit -f -", 0, "Spans: 1 rack in 1 block")
	f.gang("pair", 2, oneGPU).runsOn("n4", "n5")
	f.gang("rest", 3, oneGPU).runsOn("n1", "n2", "n3")
}

func TestConfiguredLevelsMakeTheTree(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("topology: {levels: [" + rack + "]}"))
	for _, name := range []string{"a", "b", "c", "b", "c", "c"} {
		f.nodes(1, "cpu=1 gpu=1", nodeLabel(rack, name), nodeLabel(gkeRack, "1"))
	}
	f.startMuster()
	f.gang("train", 2, oneGPU).runsOn("n2", "n4")
}

func TestEmptyLevelsTurnTheTreeOff(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("topology: {levels: []}"))
	f.tree("a1:1 b1:1")
	f.startMuster()
	f.job("train", 2, 2, nil, oneGPU, inOneGKERack).runs(2)
	f.event("Job/train", "GangStarted")
	if notes := f.notes("Job/train", "GangStarted"); strings.Contains(notes[0], "spans") {
		t.Errorf("the Event says %q", notes[0])
	}
}

func TestLauncherDoesNotWidenTheSpan(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.tree("a1:1 a2:1 b1:2")
	f.pods("launcher", 1, inGang("mpi", 3), requests("cpu=8"))
	f.pods("workers", 2, inGang("mpi", 3), oneGPU).liesIn("b1 b1")
}

func TestPodsOwnPreferenceComesBeforeTheTree(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2 b1:1 b2:1")
	f.gang("train", 2, oneGPU, func(t *v1.PodTemplateSpec) {
		inBlock := v1.NodeSelectorRequirement{Key: gkeBlock, Operator: v1.NodeSelectorOpIn, Values: []string{"b"}}
		affinity(t).NodeAffinity = &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{
			{Weight: 1, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{inBlock}}},
		}}
	}).runsOn("n3", "n4")
}

func TestSmallWorkFillsRacksThatAreBroken(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:3 a2:5 a3:3")
	f.pods("first", 1, oneGPU, runningOn("n4"))
	f.syncWithMuster()
	f.pods("plain", 2, oneGPU).liesIn("a2 a2")
	f.gang("pair", 2, oneGPU).liesIn("a2 a2")
}

func TestRanksCrossNoMoreRacksThanTheyMust(t *testing.T) {
	f := startFixture(t)
	for range 3 {
		f.tree("a1:1 a2:1 b1:1 b2:1")
	}
	racks := f.job("ring", 12, 12, minCount("all"), oneGPU).racksByRank(12, batchv1.JobCompletionIndexAnnotation)
	if entered := slices.Compact(slices.Clone(racks)); len(entered) != 4 || entered[0][0] != entered[1][0] {
		t.Errorf("the ranks lie in %q", racks)
	}
}

func TestMasterAndWorkersOfBarePodsAreNumberedAsPyTorchDoes(t *testing.T) {
	f := startFixture(t)
	f.tree("a1:2 a2:2")
	train := f.pods("train", 0, inGang("train", 4), oneGPU)
	for _, replica := range []string{"worker/2", "master/0", "worker/1", "worker/0"} {
		role, index, _ := strings.Cut(replica, "/")
		train.add(1, label("training.kubeflow.org/replica-type", role), label("training.kubeflow.org/replica-index", index))
	}
	train.liesIn("a1 a2 a1 a2", "a2 a1 a2 a1")
}

func TestSurplusAndReplacementsGoNearTheirRanks(t *testing.T) {
	f := newFixture(t)
	f.tree("a1:1 b1:3 b2:3 c1:2")
	train := f.pods("train", 0, inGang("train", 2), oneGPU).ranked(4, 0, 3, 1, 2, 5)
	f.startMuster()
	train.liesIn("b1 b1 b1 b2 b2 b2", "b2 b2 b2 b1 b1 b1")

	racks := train.racksByRank(6, rankKey)
	bound, _ := train.list()
	f.tree("b1:1 b2:1")
	f.kubectl("cordon", bound[5].Spec.NodeName)
	f.remove("train-5")
	train.ranked(5).liesIn(strings.Join(racks, " "))
}

func TestPreemptionFreesOneRack(t *testing.T) {
	f := startFixture(t)
	for range 2 {
		f.tree("a1:1 a2:1 b1:1")
	}
	f.kubectl("cordon", "n4", "n6")
	for node := range 6 {
		f.pods(fmt.Sprint("low", node), 1, oneGPU, runningOn(fmt.Sprint("n", node+1)))
	}
	f.syncWithMuster()
	urgent := f.gang("urgent", 2, oneGPU, f.urgent())
	f.terminating(2)
	f.remove("low1-0", "low4-0")
	urgent.liesIn("a2 a2")
}

func TestGangThatCannotBeMendedInItsRackIsMoved(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 2s}"))
	f.tree("a1:2 a2:3")
	f.startMuster()
	train := f.parallelSet("train", 2, oneGPU, inOneGKERack, label("muster.dev/min-count", "2"), label("muster.dev/disruption", "all"))
	train.runsOn("n1", "n2")
	f.nextSecond()
	bound, _ := train.list()
	f.kubectl("cordon", bound[0].Spec.NodeName)
	f.remove(bound[0].Name)
	f.event("StatefulSet/train", "Repairing", "its domain lacks the room that it would have elsewhere")

	other := f.gang("other", 2, oneGPU)
	other.waits(2, "Unschedulable", "held for")
	f.remove(bound[1].Name)
	train.liesIn("a2 a2")
}

func TestPreferredTopologyCoversMembersWithoutAccelerators(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=64", nodeLabel(gkeBlock, "a"), nodeLabel(gkeRack, "1"))
	f.tree("b1:2")
	f.nodes(1, "cpu=5", nodeLabel(gkeBlock, "b"), nodeLabel(gkeRack, "1"))
	prefers := annotation("muster.dev/preferred-topology", gkeBlock)
	f.pods("workers", 2, inGang("g", 3), prefers, oneGPU)
	f.pods("server", 1, inGang("g", 3), prefers, requests("cpu=4")).liesIn("b1")
}
