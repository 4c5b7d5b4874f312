package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const zone = v1.LabelTopologyZone

func TestOrderOfArrivalDoesNotDecide(t *testing.T) {
	t.Parallel()
	for _, sizes := range [][]string{{"30", "50"}, {"50", "30"}} {
		t.Run(sizes[0]+" first", func(t *testing.T) {
			f := startFixture(t)
			f.nodes(1, "cpu=53")
			f.nodes(1, "cpu=31")
			train := f.pods("train", 0, inGang("train", 2))
			for _, size := range sizes {
				train.add(1, requests("cpu="+size))
			}
			train.runsOn("n1", "n2")
		})
	}
}

// exactGang fits three nodes of 20 CPUs with nothing to spare (5+5+10, 7+7+6, 6+8+6), which no greedy order finds.
func (f *fixture) exactGang() *podSet {
	f.nodes(3, "cpu=20")
	train := f.pods("train", 0, inGang("train", 9))
	for _, size := range []int{6, 7, 8, 5, 6, 6, 5, 10, 7} {
		train.add(1, requests(fmt.Sprint("cpu=", size)))
	}
	return train
}

func TestGangWithOnlyAnExactPackingStarts(t *testing.T) {
	startFixture(t).exactGang().runs(9)
}

func TestSearchThatGivesUpSaysSo(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("searchBudget: 0"))
	f.startMuster()
	f.exactGang().waits(9, "Unschedulable", "no room was found", "The search gave up")
	f.metricReaches(plans+`{verdict="gave_up"}`, 1)
}

func TestGangThatCannotBePackedIsProvenNotToFit(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=10")
	train := f.pods("train", 0, inGang("train", 4))
	for _, size := range []int{7, 7, 4, 2} {
		train.add(1, requests(fmt.Sprint("cpu=", size)))
	}
	train.waits(4, "Unschedulable", "there is no room")
	f.provenNotToFit()
}

func (f *fixture) provenNotToFit() {
	f.t.Helper()
	if proven, gaveUp := f.metric(plans+`{verdict="no_fit"}`), f.metric(plans+`{verdict="gave_up"}`); proven == 0 || gaveUp > 0 {
		f.t.Errorf("%v searches proved that the gang does not fit, and %v gave up", proven, gaveUp)
	}
}

// smallAndLargeZone makes zone a, whose one node scores best but takes two pods, and zone b, which takes three.
func (f *fixture) smallAndLargeZone() {
	f.nodes(1, "cpu=64 pods=2", nodeLabel(zone, "a"))
	f.nodes(3, "cpu=1", nodeLabel(zone, "b"))
}

func TestFirstMemberWithAffinityToItsGangAvoidsAZoneThatIsTooSmall(t *testing.T) {
	f := startFixture(t)
	f.smallAndLargeZone()
	f.gang("train", 3, affinityTo("train", zone)).runsOn("n2", "n3", "n4")
	f.gang("next", 3, affinityTo("next", zone)).waits(3, "Unschedulable", "in one domain of "+zone)
	f.provenNotToFit()
}

func TestMembersWithAffinityToRunningPodsMayUseSeveralZones(t *testing.T) {
	f := startFixture(t)
	for _, name := range []string{"a", "b"} {
		f.pods("in-"+name, 1, label(setLabel, "train"), boundTo(f.nodes(1, "cpu=2", nodeLabel(zone, name))))
	}
	f.gang("train", 2, affinityTo("train", zone)).runs(4)
}

func TestDefaultSpreadCountsOnlyTheMembersThatItSelects(t *testing.T) {
	f := newFixture(t)
	f.configure(`
profiles:
- plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}]`)
	f.apply(`{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {clusterIP: None, selector: {set: b}}}`)
	f.nodes(1, "cpu=8")
	f.nodes(1, "cpu=100m")
	f.pods("a", 1, inGang("train", 3))
	spread := f.pods("b", 2, inGang("train", 3))
	f.startMuster()
	spread.waits(2, "Unschedulable", "topology spread")
}

func TestHeadThatArrivesLastGoesWhereItsWorkersFit(t *testing.T) {
	f := startFixture(t)
	f.smallAndLargeZone()
	workers := f.pods("workers", 2, inGang("ray", 3), affinityTo("head", zone))
	f.pods("head", 1, inGang("ray", 3)).runs(1)
	workers.runs(2)
	if workers.perNode()["n1"] > 0 {
		t.Errorf("the workers run on %v", workers.perNode())
	}
}

func TestAntiAffinityStatedByOneSideKeepsBothApart(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"avoiding", "other"}, {"other", "avoiding"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			f := startFixture(t)
			f.nodes(1, "cpu=64")
			options := map[string][]podOption{"avoiding": {antiAffinityTo("other")}}
			var podSets []*podSet
			for _, name := range order {
				podSets = append(podSets, f.pods(name, 1, append(options[name], inGang("pair", 2))...))
			}
			podSets[0].waits(1, "Unschedulable", "anti-affinity")
			f.nodes(1, "cpu=1")
			podSets[0].runs(1)
			podSets[1].runs(1)
			if podSets[0].perNode()["n1"] == podSets[1].perNode()["n1"] {
				t.Error("the pods share a node")
			}
		})
	}
}

func TestMoreMembersThanZonesToKeepApartInIsProvenNotToFit(t *testing.T) {
	f := startFixture(t)
	for i := range 24 {
		f.nodes(1, fmt.Sprint("cpu=", 1+i), nodeLabel(zone, fmt.Sprint(i%8)))
	}
	f.gang("train", 9, antiAffinityIn("train", zone)).waits(9, "Unschedulable", "anti-affinity")
	f.provenNotToFit()
}

func TestSpreadMembersAreCommittedInAnOrderThatKeepsTheSkew(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=64", nodeLabel(zone, "a"))
	f.nodes(2, "cpu=1", nodeLabel(zone, "b"))
	train := f.gang("train", 6, spreadOver(zone))
	train.waits(6, "Unschedulable", "topology spread")
	f.provenNotToFit()
	f.nodes(1, "cpu=1", nodeLabel(zone, "b"))
	train.runsOn("n1", "n1", "n1", "n2", "n3", "n4")
	if n := f.metric(plansDropped); n != 0 {
		t.Errorf("%v plans were dropped", n)
	}
}

func TestHostPortsAndSizesAreSolvedTogether(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=5")
	f.nodes(1, "cpu=4")
	servers := f.pods("servers", 2, inGang("train", 4), hostPort)
	large := f.pods("large", 1, inGang("train", 4), requests("cpu=4"))
	f.pods("medium", 1, inGang("train", 4), requests("cpu=3")).runsOn("n2")
	large.runsOn("n1")
	servers.runsOn("n1", "n2")
}

func TestResourceThatTheProfileIgnoresProvesNothing(t *testing.T) {
	f := newFixture(t)
	f.configure(`
profiles:
- plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [nvidia.com]}}]`)
	f.startMuster()
	f.nodes(1, "gpu=1")
	f.gang("train", 3, requests("gpu=1")).runs(3)
}

func TestExtenderIsAskedBeforeAnyRoomIsHeld(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("") + f.extender(func(pod, node string) bool { return pod != "train-1" || node == "n1" }))
	f.startMuster()
	f.nodes(1, "cpu=1")
	f.nodes(1, "cpu=1")
	f.gang("train", 2).runs(2)
	if node := f.kubectl("get", "pod", "train-1", "--output=jsonpath={.spec.nodeName}"); node != "n1" || f.metric(plansDropped) > 0 {
		t.Errorf("train-1 runs on %s, after %v dropped plans", node, f.metric(plansDropped))
	}
}

func TestNextPlanAvoidsTheNodeThatRefusedAMember(t *testing.T) {
	f := newFixture(t)
	// The extender accepts n1 during planning, when it is offered both nodes, but not in the member's own cycle.
	f.configure(musterProfile("") + f.extenderSeeing(func(_, node string, offered int) bool { return offered > 1 || node != "n1" }))
	f.startMuster()
	f.nodes(1, "cpu=64")
	f.nodes(1, "cpu=2")
	f.gang("train", 2).runsOn("n2", "n2")
}

func TestAcceleratorsOfAnyVendorArePacked(t *testing.T) {
	t.Parallel()
	for _, accelerator := range []string{"nvidia.com/gpu", "example.com/tpu"} {
		t.Run(accelerator, func(t *testing.T) {
			f := startFixture(t)
			f.nodes(3, "cpu=64 "+accelerator+"=8")
			for _, name := range []string{"a", "b", "c"} {
				f.gang(name, 2, requests("cpu=8 "+accelerator+"=1")).runs(2)
			}
			f.pods("lone", 1, requests("cpu=8 "+accelerator+"=2")).runs(1)
			f.gang("large", 2, requests(accelerator+"=8")).runs(2)
		})
	}
}

func TestPodsWithoutAcceleratorsKeepOffTheirNodesWhileTheyCan(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=64 gpu=8")
	f.nodes(1, "cpu=3")
	f.gang("etl", 2).runsOn("n2", "n2")
	f.pods("lone", 1).runsOn("n2")
	f.pods("late", 1).runsOn("n1")
}

func TestPodsOwnPreferenceOutweighsPacking(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=64 gpu=8")
	f.gang("train", 2, requests("gpu=1"), func(t *v1.PodTemplateSpec) {
		affinity(t).PodAntiAffinity = &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{
			{Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: setSelector("train"), TopologyKey: v1.LabelHostname}},
		}}
	}).runsOn("n1", "n2")
}
