package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	"muster.dev/muster/test/cluster"
)

// The scheduler under seats/ has a plugin that Muster does not know: it counts
// the seats of a node in its own books, and lets a follower only onto a leader's node.
func TestUnknownPluginIsHeardOnEveryMemberAndKeepsItsBooks(t *testing.T) {
	s := prepare(t)
	binary := filepath.Join(t.TempDir(), "scheduler")
	build := exec.Command("go", "build", "-o", binary, "./test/integration/seats")
	build.Dir = cluster.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s.binary = binary
	s.configure("profiles: [{plugins: {multiPoint: {enabled: [{name: Muster}, {name: Seats}]}}}]")
	s.startMuster()

	s.nodes(1, "cpu=64", nodeLabel("seats", "2"))
	train := s.pods("train", 0, inGang("train", 3))
	train.add(2, annotation("follows", "train-2"))
	train.add(1)
	train.waits(3, "Unschedulable", "no seat")
	s.nodes(1, "cpu=3", nodeLabel("seats", "3"))
	train.runsOn("n2", "n2", "n2")
	// The trials have left no seat taken.
	s.pods("others", 2).runsOn("n1", "n1")
}
