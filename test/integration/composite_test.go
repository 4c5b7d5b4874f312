package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const inWorkload = ", workloadRef: {workloadName: app, templateName: any}"

func within(key string) string {
	return fmt.Sprintf(", schedulingConstraints: {topology: [{key: %s}]}", key)
}

func childOf(parent string) string { return ", parentCompositePodGroupName: " + parent }

func (f *fixture) composite(name string, minGroups int, more string) {
	f.t.Helper()
	f.apply(`{apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, metadata: {name: %s}, spec: {schedulingPolicy: {gang: {minGroupCount: %d}}%s}}`,
		name, minGroups, inWorkload+more)
}

// child makes a PodGroup under a composite, and its pods.
func (f *fixture) child(name, parent string, size int) *podSet {
	f.t.Helper()
	f.podGroup(name, gangPolicy(size)+inWorkload+childOf(parent))
	return f.pods(name, size, inPodGroup(name))
}

func (f *fixture) conditionIs(object, want string) {
	f.t.Helper()
	f.eventually(func() error {
		if got := f.kubectl("get", object, "--output=jsonpath={.status.conditions[0].type}={.status.conditions[0].status}"); got != want {
			return fmt.Errorf("%s has %s, want %s", object, got, want)
		}
		return nil
	})
}

func TestNativeGroupGoesToTheEmptyDomain(t *testing.T) {
	f := startFixture(t, native)
	f.racks(2, 2)
	f.pods("other", 1, boundTo("n1"))
	f.podGroup("train", gangPolicy(2)+within(rack))
	f.pods("train", 2, inPodGroup("train")).runsOn("n3", "n4")
}

func TestNativeCompositeStartsItsMinimumOfGroupsAndThenEachOtherWhole(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(3, "cpu=1")
	a := f.child("a", "app", 2)
	a.waits(2, "PodGroupNotFound", `CompositePodGroup "app" does not exist`)
	f.composite("app", 2, "")
	a.waits(2, "MembersMissing", "only 1 of 2 groups are complete")
	large, b := f.child("large", "app", 3), f.child("b", "app", 2)
	b.waits(2, "Unschedulable", `Gang "app" (CompositePodGroup)`)
	a.waits(2, "Unschedulable")
	f.conditionIs("compositepodgroup/app", "CompositePodGroupInitiallyScheduled=False")

	f.nodes(1, "cpu=1")
	a.runs(2)
	b.runs(2)
	f.conditionIs("compositepodgroup/app", "CompositePodGroupInitiallyScheduled=True")
	f.conditionIs("podgroups.scheduling.k8s.io/b", "PodGroupInitiallyScheduled=True")
	f.conditionIs("podgroups.scheduling.k8s.io/large", "PodGroupInitiallyScheduled=False")

	// Surplus pods of a started group do not wait for the group that does not fit.
	f.nodes(2, "cpu=1")
	large.waits(3, "Unschedulable", `3 pods of PodGroup "large"`)
	a.add(1)
	a.runs(3)
	f.podGroup("short", gangPolicy(2)+inWorkload+childOf("app"))
	f.pods("short", 1, inPodGroup("short")).waits(1, "MembersMissing", `only 1 of 2 pods of PodGroup "short" exist`)

	f.nodes(2, "cpu=1")
	large.runs(3)
}

func TestNativeCompositesNestWithATopologyAtEachLevel(t *testing.T) {
	f := newFixture(t, native)
	in := func(z, r string) nodeOption {
		return func(n *v1.Node) { n.Labels[zone], n.Labels[rack] = z, r }
	}
	// Zone x has as many nodes as y, but only one rack that takes a replica.
	f.nodes(3, "cpu=1", in("x", "x1"))
	f.nodes(1, "cpu=1", in("x", "x2"))
	f.nodes(2, "cpu=1", in("y", "y1"))
	f.nodes(2, "cpu=1", in("y", "y2"))
	f.composite("app", 2, within(zone))
	var replicas [][2]*podSet
	for _, name := range []string{"one", "two"} {
		f.composite(name, 2, childOf("app")+within(rack))
		replicas = append(replicas, [2]*podSet{f.child(name+"-leader", name, 1), f.child(name+"-worker", name, 1)})
	}
	f.startMuster()

	racks := map[string]string{"n5": "y1", "n6": "y1", "n7": "y2", "n8": "y2"}
	for _, replica := range replicas {
		var used []string
		for _, c := range replica {
			c.runs(1)
			for node := range c.perNode() {
				used = append(used, racks[node])
			}
		}
		if used[0] == "" || used[0] != used[1] {
			t.Errorf("a replica runs in the racks %q of zone y", used)
		}
	}
}

func TestNativeGroupsOwnClaimsAreRefusedWithARemedy(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=2")
	f.podGroup("train", gangPolicy(2)+", resourceClaims: [{name: link, resourceClaimName: link}]")
	f.pods("train", 2, inPodGroup("train")).waits(2, "Unsupported", "name one ResourceClaim in every pod")
}
