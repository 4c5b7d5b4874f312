//go:build ecosystem

package integration

import (
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

var withKubeRay = ecosystemOf()

// startWithKubeRay is startFixture with KubeRay's operator. Its objects are deleted before the pods, which it would otherwise replace.
func startWithKubeRay(t *testing.T) *fixture {
	t.Helper()
	plane := withKubeRay.up(t)
	if len(withKubeRay.processes) == 0 {
		operator, err := plane.StartKubeRay(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		withKubeRay.processes = []*cluster.Process{operator}
	}
	f := startFixture(t, plane)
	t.Cleanup(func() { f.kubectl("delete", "rayjobs,rayservices,rayclusters", "--all") })
	return f
}

// rayClusterName waits until the test has one RayCluster, whose name KubeRay may have chosen.
func (f *fixture) rayClusterName() string {
	f.t.Helper()
	f.fieldIsSet(1, "rayclusters", ".metadata.name")
	return f.kubectl("get", "rayclusters", "--output=jsonpath={.items[0].metadata.name}")
}

func TestEcosystemRayRecipesStartWhole(t *testing.T) {
	// The RayJob's fifth pod is its submitter.
	for example, pods := range map[string]int{"raycluster": 4, "rayjob": 5, "rayservice": 4} {
		t.Run(example, func(t *testing.T) {
			f := startWithKubeRay(t)
			f.nodes(1, "cpu=8 memory=8Gi gpu=2")
			f.example(example)
			f.event("RayCluster/"+f.rayClusterName(), "Unschedulable", "(RayCluster) waits")
			f.fieldIsSet(0, "pods", ".spec.nodeName")
			f.nodes(1, "cpu=1 memory=1Gi gpu=1")
			f.fieldIsSet(pods, "pods", ".spec.nodeName")
		})
	}
}

func TestEcosystemRayStartsOnlyWholeReplicas(t *testing.T) {
	f := startWithKubeRay(t)
	f.nodes(1, "cpu=8 memory=8Gi gpu=6")
	f.example("raycluster-multihost")
	f.event("RayCluster/hosts", "Unschedulable", "2 of 4 pods of unit")
	f.fieldIsSet(5, "pods", ".spec.nodeName")
	waiting := strings.Fields(f.kubectl("get", "pods", "--field-selector=spec.nodeName=", `--output=jsonpath={..labels.ray\.io/worker-group-replica-name}`))
	if len(waiting) != 4 || strings.Count(strings.Join(waiting, " "), waiting[0]) != 4 {
		t.Errorf("the pods that wait are of the replicas %v", waiting)
	}
	f.nodes(1, "cpu=1 memory=1Gi gpu=2")
	f.fieldIsSet(9, "pods", ".spec.nodeName")
}

func TestEcosystemRayJobsKeyIsCorrectedAfterItHasBeenCopied(t *testing.T) {
	f := startWithKubeRay(t)
	f.nodes(1, "cpu=8 memory=8Gi gpu=3")
	f.apply("%s", f.kubectl("label", "--local", "--filename", examplePath("operators/rayjob"), "muster.dev/min-count=9", "--output=json"))
	f.event("RayCluster/"+f.rayClusterName(), "InvalidValue", "the minimum is 9")
	f.kubectl("label", "rayjob", "tune", "muster.dev/min-count-")
	f.fieldIsSet(5, "pods", ".spec.nodeName")
}

func TestEcosystemRayClusterThatIsSuspendedCleansUp(t *testing.T) {
	f := startWithKubeRay(t)
	f.nodes(1, "cpu=8 memory=8Gi")
	f.apply("%s", f.kubectl("patch", "--local", "--filename", examplePath("operators/raycluster"), "--type=merge", "--output=json",
		`--patch={"spec": {"suspend": true, "gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}}`))
	f.fieldIsSet(1, "rayclusters", ".metadata.finalizers[0]")
	f.kubectl("delete", "raycluster", "ray", "--wait=false")
	f.fieldIsSet(1, "pods", ".spec.nodeName")
	f.kubectl("patch", "raycluster", "ray", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
}
