package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestPodsStartWhenTheirGroupAppears(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=2")
	train := f.pods("train", 2, inCoschedulingGroup("train"))
	train.waits(2, "PodGroupNotFound", `PodGroup "train" does not exist`)
	f.coschedulingGroup("train", 2)
	train.runs(2)
	f.event("PodGroup/train", "GangStarted")
}

func TestStaleMinimumIsNamedAndItsCorrectionApplies(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=4")
	f.coschedulingGroup("ray", 4)
	ray := f.pods("ray", 2, inCoschedulingGroup("ray"))
	ray.waits(2, "MembersMissing", "only 2 of 4 pods exist")
	f.event("PodGroup/ray", "MembersMissing", "only 2 of 4 pods exist")
	f.coschedulingGroup("ray", 2)
	ray.runs(2)
}

func TestOldGroupsMinimumIsNeverAppliedToNewPods(t *testing.T) {
	f := newFixture(t)
	groups := f.delayWatch("/apis/scheduling.x-k8s.io/v1alpha1/podgroups")
	f.coschedulingGroup("train", 2)
	f.startMuster()
	f.nodes(1, "cpu=8")
	f.pods("old", 2, inCoschedulingGroup("train")).runs(2)

	groups.close()
	f.remove("old-0", "old-1")
	f.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
	f.coschedulingGroup("train", 3)
	train := f.pods("new", 2, inCoschedulingGroup("train"))
	train.waits(2, "StartFailed", `PodGroup "train" has changed`)

	groups.open()
	train.waits(2, "MembersMissing", "only 2 of 3")
	train.add(1)
	train.runs(3)
}

func TestPodsOfADeletedGroupDoNotCountForANewOneOfTheSameName(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.coschedulingGroup("train", 2)
	f.pods("old", 2, inCoschedulingGroup("train")).runs(2)
	f.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
	train := f.pods("new", 1, inCoschedulingGroup("train"))
	train.waits(1, "PodGroupNotFound")
	f.coschedulingGroup("train", 2)
	train.waits(1, "MembersMissing", "only 1 of 2")

	f.muster.Kill()
	f.coschedulingGroup("train", 3)
	f.startMuster()
	train.waits(1, "MembersMissing", "only 1 of 3")
}

func TestGroupComesBeforeLabelsAndLabelsBeforeTheJob(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.coschedulingGroup("group", 5)
	f.job("a", 2, 2, nil, inCoschedulingGroup("group"), inGang("labels", 2)).waits(2, "MembersMissing", `Gang "group" (PodGroup)`, "at most 2 at once")
	b := f.job("b", 2, 2, nil, inGang("both", 3))
	b.waits(2, "MembersMissing", `Gang "both" waits`)
	f.job("c", 1, 1, nil, inGang("both", 3)).runs(1)
	b.runs(2)
}

func TestAPIThatIsInstalledLaterIsPickedUp(t *testing.T) {
	f := startFixture(t, privatePlane(t, cluster.Options{Version: version}))
	f.nodes(1, "cpu=8")
	f.gang("labels", 2).runs(2)
	f.pods("workload", 1, label("muster.dev/workload", "train")).waits(1, "WorkloadNotFound", "does not serve workloads")
	train := f.pods("train", 2, inCoschedulingGroup("train"))
	train.waits(2, "PodGroupNotFound", "does not serve podgroups in scheduling.x-k8s.io/v1alpha1")

	f.must(f.Install(f.ctx, cluster.Coscheduling))
	f.coschedulingGroup("train", 2)
	train.runs(2)
}
