package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	"muster.dev/muster/test/cluster"
)

// The scheduler that this test builds has a plugin that Muster does not know. The plugin keeps its own
// count of each node's pods, which a label limits, and keeps a pod on the node of the pod that it follows.
func TestUnknownPluginFiltersEveryMemberAndItsStateStaysCorrect(t *testing.T) {
	f := newFixture(t)
	binary := filepath.Join(t.TempDir(), "scheduler")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "./test/integration/podlimit")
	build.Dir = cluster.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	f.binary = binary
	f.configure("profiles: [{plugins: {multiPoint: {enabled: [{name: Muster}, {name: PodLimit}]}}}]")
	f.startMuster()
	f.logs(`turn the fast path off.*PodLimit`)

	f.nodes(1, "cpu=64", nodeLabel("pod-limit", "2"))
	train := f.pods("train", 0, inGang("train", 3))
	train.add(2, annotation("follows", "train-2"))
	train.add(1)
	train.waits(3, "Unschedulable", "pod limit")
	f.nodes(1, "cpu=3", nodeLabel("pod-limit", "3"))
	train.runsOn("n2", "n2", "n2")
	// Trial placements have left nothing in the plugin's count.
	f.pods("others", 2).runsOn("n1", "n1")
}
