package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const zone = v1.LabelTopologyZone

func TestOrderOfArrivalDoesNotDecide(t *testing.T) {
	for _, sizes := range [][]string{{"30", "50"}, {"50", "30"}} {
		t.Run(sizes[0]+" first", func(t *testing.T) {
			s := begin(t)
			s.nodes(1, "cpu=53")
			s.nodes(1, "cpu=31")
			train := s.pods("train", 0, inGang("train", 2))
			for _, size := range sizes {
				train.add(1, asks("cpu="+size))
			}
			train.runsOn("n1", "n2")
		})
	}
}

// exactGang fits three nodes of 20 CPUs with nothing to spare (5+5+10, 7+7+6, 6+8+6), which no greedy order finds.
func (s *story) exactGang() *crew {
	s.nodes(3, "cpu=20")
	train := s.pods("train", 0, inGang("train", 9))
	for _, size := range []int{6, 7, 8, 5, 6, 6, 5, 10, 7} {
		train.add(1, asks(fmt.Sprint("cpu=", size)))
	}
	return train
}

func TestGangWithOnlyAnExactPackingStarts(t *testing.T) {
	begin(t).exactGang().runs(9)
}

func TestSearchThatGivesUpSaysSo(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("searchBudget: 0"))
	s.startMuster()
	s.exactGang().waits(9, "Unschedulable", "no room was found", "The search gave up")
	s.metricReaches(plans+`{verdict="gave_up"}`, 1)
}

func TestGangThatCannotBePackedIsProvenNotToFit(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=10")
	train := s.pods("train", 0, inGang("train", 4))
	for _, size := range []int{7, 7, 4, 2} {
		train.add(1, asks(fmt.Sprint("cpu=", size)))
	}
	train.waits(4, "Unschedulable", "there is no room")
	s.provenNotToFit()
}

func (s *story) provenNotToFit() {
	s.t.Helper()
	if proven, gaveUp := s.metric(plans+`{verdict="no_fit"}`), s.metric(plans+`{verdict="gave_up"}`); proven == 0 || gaveUp > 0 {
		s.t.Errorf("%v searches proved that the gang does not fit, and %v gave up", proven, gaveUp)
	}
}

// lureAndRoomyZone makes zone a, whose one node scores best but takes two pods, and zone b, which takes three.
func (s *story) lureAndRoomyZone() {
	s.nodes(1, "cpu=64 pods=2", nodeLabel(zone, "a"))
	s.nodes(3, "cpu=1", nodeLabel(zone, "b"))
}

func TestFirstMemberWithAffinityToItsGangAvoidsAZoneThatIsTooSmall(t *testing.T) {
	s := begin(t)
	s.lureAndRoomyZone()
	s.gang("train", 3, near("train", zone)).runsOn("n2", "n3", "n4")
	s.gang("next", 3, near("next", zone)).waits(3, "Unschedulable", "in one domain of "+zone)
	s.provenNotToFit()
}

func TestMembersDrawnToRunningPodsMayUseSeveralZones(t *testing.T) {
	s := begin(t)
	for _, name := range []string{"a", "b"} {
		s.pods("in-"+name, 1, label(crewLabel, "train"), boundTo(s.nodes(1, "cpu=2", nodeLabel(zone, name))))
	}
	s.gang("train", 2, near("train", zone)).runs(4)
}

func TestDefaultSpreadCountsOnlyTheMembersThatItSelects(t *testing.T) {
	s := prepare(t)
	s.configure(`
profiles:
- plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}]`)
	s.apply(`{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {clusterIP: None, selector: {crew: b}}}`)
	s.nodes(1, "cpu=8")
	s.nodes(1, "cpu=100m")
	s.pods("a", 1, inGang("train", 3))
	spread := s.pods("b", 2, inGang("train", 3))
	s.startMuster()
	spread.waits(2, "Unschedulable", "topology spread")
}

func TestHeadThatArrivesLastGoesWhereItsWorkersFit(t *testing.T) {
	s := begin(t)
	s.lureAndRoomyZone()
	workers := s.pods("workers", 2, inGang("ray", 3), near("head", zone))
	s.pods("head", 1, inGang("ray", 3)).runs(1)
	workers.runs(2)
	if workers.perNode()["n1"] > 0 {
		t.Errorf("the workers run on %v", workers.perNode())
	}
}

func TestAntiAffinityStatedByOneSideKeepsBothApart(t *testing.T) {
	for _, order := range [][]string{{"shy", "other"}, {"other", "shy"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			s := begin(t)
			s.nodes(1, "cpu=64")
			options := map[string][]podOption{"shy": {apartFrom("other")}}
			var crews []*crew
			for _, name := range order {
				crews = append(crews, s.pods(name, 1, append(options[name], inGang("pair", 2))...))
			}
			crews[0].waits(1, "Unschedulable", "anti-affinity")
			s.nodes(1, "cpu=1")
			crews[0].runs(1)
			crews[1].runs(1)
			if crews[0].perNode()["n1"] == crews[1].perNode()["n1"] {
				t.Error("the pods share a node")
			}
		})
	}
}

func TestMoreMembersThanZonesToKeepApartInIsProvenNotToFit(t *testing.T) {
	s := begin(t)
	for i := range 24 {
		s.nodes(1, fmt.Sprint("cpu=", 1+i), nodeLabel(zone, fmt.Sprint(i%8)))
	}
	s.gang("train", 9, apartBy("train", zone)).waits(9, "Unschedulable", "anti-affinity")
	s.provenNotToFit()
}

func TestSpreadMembersAreCommittedInAnOrderThatKeepsTheSkew(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=64", nodeLabel(zone, "a"))
	s.nodes(2, "cpu=1", nodeLabel(zone, "b"))
	train := s.gang("train", 6, spreadOver(zone))
	train.waits(6, "Unschedulable", "topology spread")
	s.provenNotToFit()
	s.nodes(1, "cpu=1", nodeLabel(zone, "b"))
	train.runsOn("n1", "n1", "n1", "n2", "n3", "n4")
	if n := s.metric(plansDropped); n != 0 {
		t.Errorf("%v plans were dropped", n)
	}
}

func TestHostPortsAndSizesAreSolvedTogether(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=5")
	s.nodes(1, "cpu=4")
	servers := s.pods("servers", 2, inGang("train", 4), hostPort)
	large := s.pods("large", 1, inGang("train", 4), asks("cpu=4"))
	s.pods("medium", 1, inGang("train", 4), asks("cpu=3")).runsOn("n2")
	large.runsOn("n1")
	servers.runsOn("n1", "n2")
}

func TestResourceThatTheProfileIgnoresProvesNothing(t *testing.T) {
	s := prepare(t)
	s.configure(`
profiles:
- plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [nvidia.com]}}]`)
	s.startMuster()
	s.nodes(1, "gpu=1")
	s.gang("train", 3, asks("gpu=1")).runs(3)
}

func TestExtenderIsAskedBeforeAnyRoomIsHeld(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("") + s.extender(func(pod, node string) bool { return pod != "train-1" || node == "n1" }))
	s.startMuster()
	s.nodes(1, "cpu=1")
	s.nodes(1, "cpu=1")
	s.gang("train", 2).runs(2)
	if node := s.kubectl("get", "pod", "train-1", "--output=jsonpath={.spec.nodeName}"); node != "n1" || s.metric(plansDropped) > 0 {
		t.Errorf("train-1 runs on %s, after %v dropped plans", node, s.metric(plansDropped))
	}
}

func TestNextPlanAvoidsTheNodeThatRefusedAMember(t *testing.T) {
	s := prepare(t)
	// n1 is accepted on trial, where both nodes are offered, but not in earnest.
	s.configure(musterProfile("") + s.extenderSeeing(func(_, node string, offered int) bool { return offered > 1 || node != "n1" }))
	s.startMuster()
	s.nodes(1, "cpu=64")
	s.nodes(1, "cpu=2")
	s.gang("train", 2).runsOn("n2", "n2")
}

func TestAcceleratorsOfAnyVendorArePacked(t *testing.T) {
	for _, accelerator := range []string{"nvidia.com/gpu", "example.com/tpu"} {
		t.Run(accelerator, func(t *testing.T) {
			s := begin(t)
			s.nodes(3, "cpu=64 "+accelerator+"=8")
			for _, name := range []string{"a", "b", "c"} {
				s.gang(name, 2, asks("cpu=8 "+accelerator+"=1")).runs(2)
			}
			s.pods("lone", 1, asks("cpu=8 "+accelerator+"=2")).runs(1)
			s.gang("large", 2, asks(accelerator+"=8")).runs(2)
		})
	}
}

func TestPodsWithoutAcceleratorsKeepOffTheirNodesWhileTheyCan(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=64 gpu=8")
	s.nodes(1, "cpu=3")
	s.gang("etl", 2).runsOn("n2", "n2")
	s.pods("lone", 1).runsOn("n2")
	s.pods("late", 1).runsOn("n1")
}

func TestPodsOwnPreferenceOutweighsPacking(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=64 gpu=8")
	s.gang("train", 2, asks("gpu=1"), func(t *v1.PodTemplateSpec) {
		affinity(t).PodAntiAffinity = &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{
			{Weight: 1, PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: crewSelector("train"), TopologyKey: v1.LabelHostname}},
		}}
	}).runsOn("n1", "n2")
}
