package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestAPIThatIsRemovedAndComesBack(t *testing.T) {
	const crd, absent = "crd/podgroups.scheduling.x-k8s.io", "does not serve podgroups"
	f := newFixture(t, privatePlane(t, cluster.Options{Version: version}))
	f.must(f.Install(f.ctx, cluster.Coscheduling))
	f.configure(musterProfile("repair: {after: 1s}"))
	f.startMuster()
	f.nodes(1, "cpu=4")
	f.coschedulingGroup("running", 2)
	running := f.job("running", 2, 2, nil, inCoschedulingGroup("running"), label("muster.dev/disruption", "all"))
	running.runs(2)
	f.coschedulingGroup("waiting", 3)
	waiting := f.pods("waiting", 3, inCoschedulingGroup("waiting"))
	waiting.waits(3, "Unschedulable")

	f.kubectl("delete", crd)
	waiting.waits(3, "PodGroupNotFound", absent)
	f.nodes(1, "cpu=16")
	f.gang("labels", 2).runs(2)
	waiting.waits(3, "PodGroupNotFound", absent)

	f.must(f.Install(f.ctx, cluster.Coscheduling))
	waiting.waits(3, "PodGroupNotFound", `PodGroup "waiting" does not exist`)
	f.coschedulingGroup("waiting", 4)
	waiting.waits(3, "MembersMissing", "only 3 of 4")

	// This time a new leader takes over while the API is gone.
	f.kubectl("delete", crd)
	waiting.waits(3, "PodGroupNotFound", absent)
	f.muster.Kill()
	f.startMuster()
	waiting.add(1)
	waiting.waits(4, "PodGroupNotFound", absent)
	f.must(f.Install(f.ctx, cluster.Coscheduling))
	f.coschedulingGroup("running", 2)
	f.coschedulingGroup("waiting", 4)
	waiting.runs(4)
	f.event("PodGroup/waiting", "GangStarted")

	running.runs(2)
	f.terminating(0)
}
