package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const rack = "example.com/rack"

var (
	inOneRack  = annotation("muster.dev/required-topology", rack)
	inFewRacks = annotation("muster.dev/preferred-topology", rack)
)

// racks adds racks named a, b and so on, with the given numbers of nodes. Each node has one CPU.
func (f *fixture) racks(sizes ...int) {
	f.t.Helper()
	for i, size := range sizes {
		f.nodes(size, "cpu=1", nodeLabel(rack, string(rune('a'+i))))
	}
}

func inRole(name string, minimum int) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Labels["muster.dev/role"], t.Labels["muster.dev/role-min-count"] = name, fmt.Sprint(minimum)
	}
}

func TestGangGoesToTheTightestDomainThatFits(t *testing.T) {
	f := startFixture(t)
	f.racks(1, 4, 2)
	f.gang("small", 2, inOneRack).runsOn("n6", "n7")
	f.gang("large", 4, inOneRack).runsOn("n2", "n3", "n4", "n5")
}

func TestGangThatFitsNoDomainNamesTheBestAndItsShortfall(t *testing.T) {
	f := startFixture(t)
	f.racks(2, 3)
	f.nodes(1, "cpu=1")
	train := f.job("train", 4, 4, nil, inOneRack)
	train.waits(4, "Unschedulable", "in one domain of example.com/rack", "An autoscaler cannot see this constraint, but it can see a node selector")
	f.event("Job/train", "Unschedulable", "3 of 4 pods fit in the best domain, example.com/rack=b; the other, train-", "3 nodes: 3 Insufficient cpu")
	f.provenNotToFit()

	f.kubectl("label", "node", "n6", rack+"=b")
	train.runsOn("n3", "n4", "n5", "n6")
}

func TestSearchThatPausesGoesOnToTheLastDomainByItself(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("searchBudget: 0"))
	// Only in the last and roomiest rack can the head keep apart from its workers.
	for _, name := range []string{"a", "b", "c", "d"} {
		f.nodes(1, "cpu=3", nodeLabel(rack, name))
	}
	f.nodes(2, "cpu=8", nodeLabel(rack, "e"))
	workers := f.pods("workers", 2, inGang("ray", 3), inOneRack)
	f.pods("head", 1, inGang("ray", 3), antiAffinityTo("workers"))
	f.startMuster()
	workers.runs(2)
}

func TestTopologyThatNoNodeHasIsNamed(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.gang("train", 2, inOneRack).waits(2, "Unschedulable")
	f.event("Pod/train-0", "Unschedulable", "no node has the label example.com/rack")
	f.gang("typo", 2, annotation("muster.dev/required-topology", "the rack")).waits(2, "InvalidValue", "the key of a node label")
	f.pods("alone", 1, inOneRack).waits(1, "InvalidValue", "the pod is in no gang")
}

func TestReplacementsAndSurplusJoinTheDomainOfTheirSiblings(t *testing.T) {
	f := startFixture(t)
	f.racks(2, 5)
	train := f.gang("train", 2, inOneRack)
	train.runsOn("n1", "n2")

	f.kubectl("cordon", "n1", "n2")
	f.remove("train-0")
	train.add(1)
	train.waitsPartlyBound(1, 1, "Unschedulable")
	f.event("Pod/train-2", "Unschedulable", "in the domain of its bound pods, example.com/rack=a")
	f.kubectl("uncordon", "n1", "n2")
	train.runsOn("n1", "n2")

	train.add(1)
	train.waitsPartlyBound(2, 1, "Unschedulable", "outside the gang's domain of example.com/rack")
	f.kubectl("label", "node", "n7", "--overwrite", rack+"=a")
	train.runsOn("n1", "n2", "n7")
}

func TestElasticGangTakesADomainWithRoomForItsSurplus(t *testing.T) {
	f := newFixture(t)
	f.racks(2, 4)
	train := f.pods("train", 4, inGang("train", 2), inOneRack)
	f.startMuster()
	train.runsOn("n3", "n4", "n5", "n6")
}

func TestPreferredTopologyUsesAsFewDomainsAsItCan(t *testing.T) {
	f := startFixture(t)
	f.racks(1, 3, 2, 4, 1)
	// The roomiest rack, and the tightest that takes the rest.
	f.gang("wide", 6, inFewRacks).runsOn("n5", "n6", "n7", "n8", "n9", "n10")
	narrow := f.gang("narrow", 2, inFewRacks)
	narrow.runs(2)
	narrow.add(1)
	narrow.runsOn("n2", "n3", "n4")
	f.nodes(1, "cpu=1")
	f.gang("scattered", 3, inFewRacks).runsOn("n1", "n11", "n12")
}

func TestNothingStartsWhileOneRoleFitsNowhere(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=8")
	head := f.pods("head", 1, inGang("ray", 3), inRole("head", 1))
	cpus := f.pods("cpus", 3, inGang("ray", 3), inRole("cpus", 1))
	gpus := f.pods("gpus", 2, inGang("ray", 3), inRole("gpus", 1), requests("gpu=1"))
	f.startMuster()
	head.waits(1, "Unschedulable", `no room for 1 pod of role "gpus"`, "Insufficient nvidia.com/gpu")
	cpus.waits(3, "Unschedulable")

	f.nodes(1, "gpu=1")
	head.runs(1)
	cpus.runs(3)
	gpus.waitsPartlyBound(1, 1, "Unschedulable", "has its minimum")
}

func TestRoleThatLacksMembersIsNamed(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	servers := f.pods("servers", 1, inGang("train", 3), inRole("server", 2))
	workers := f.pods("workers", 3, inGang("train", 3), inRole("worker", 1))
	workers.waits(3, "MembersMissing", `only 1 of 2 pods of role "server" exist`)
	servers.add(1)
	servers.runs(2)
	workers.runs(3)
}

func TestSurplusWaitsWhileTheNodesThatMarkItsDomainAreGone(t *testing.T) {
	f := startFixture(t)
	f.racks(1)
	train := f.gang("train", 1, inOneRack)
	train.runsOn("n1")
	f.kubectl("delete", "node", "n1")
	f.racks(1, 1)
	train.add(2)
	train.waitsPartlyBound(1, 2, "Unschedulable", "outside the gang's domain")
	f.remove("train-0")
	train.waitsPartlyBound(1, 1, "Unschedulable", "outside the gang's domain")
}
