package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestAPIThatIsRemovedAndComesBack(t *testing.T) {
	const crd, absent = "crd/podgroups.scheduling.x-k8s.io", "does not serve podgroups"
	s := prepare(t, private(t, cluster.Options{Version: version}))
	s.must(s.Install(s.ctx, cluster.Coscheduling))
	s.configure(musterProfile("repair: {after: 1s}"))
	s.startMuster()
	s.nodes(1, "cpu=4")
	s.coschedulingGroup("running", 2)
	running := s.job("running", 2, 2, nil, inCoschedulingGroup("running"), label("muster.dev/disruption", "all"))
	running.runs(2)
	s.coschedulingGroup("waiting", 3)
	waiting := s.pods("waiting", 3, inCoschedulingGroup("waiting"))
	waiting.waits(3, "Unschedulable")

	s.kubectl("delete", crd)
	waiting.waits(3, "PodGroupNotFound", absent)
	s.nodes(1, "cpu=16")
	s.gang("labels", 2).runs(2)
	waiting.waits(3, "PodGroupNotFound", absent)

	s.must(s.Install(s.ctx, cluster.Coscheduling))
	waiting.waits(3, "PodGroupNotFound", `PodGroup "waiting" does not exist`)
	s.coschedulingGroup("waiting", 4)
	waiting.waits(3, "MembersMissing", "only 3 of 4")

	// This time a new leader takes over while the API is gone.
	s.kubectl("delete", crd)
	waiting.waits(3, "PodGroupNotFound", absent)
	s.muster.Kill()
	s.startMuster()
	waiting.add(1)
	waiting.waits(4, "PodGroupNotFound", absent)
	s.must(s.Install(s.ctx, cluster.Coscheduling))
	s.coschedulingGroup("running", 2)
	s.coschedulingGroup("waiting", 4)
	waiting.runs(4)
	s.event("PodGroup/waiting", "GangStarted")

	running.runs(2)
	s.terminating(0)
}
