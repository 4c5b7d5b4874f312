package integration

import (
	"testing"

	"muster.dev/muster/test/cluster"
)

func TestPodsStartWhenTheirGroupAppears(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=2")
	train := s.pods("train", 2, inCoschedulingGroup("train"))
	train.waits(2, "PodGroupNotFound", `PodGroup "train" does not exist`)
	s.coschedulingGroup("train", 2)
	train.runs(2)
	s.event("PodGroup/train", "GangStarted")
}

func TestStaleMinimumIsNamedAndItsCorrectionApplies(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=4")
	s.coschedulingGroup("ray", 4)
	ray := s.pods("ray", 2, inCoschedulingGroup("ray"))
	ray.waits(2, "MembersMissing", "only 2 of 4 pods exist")
	s.event("PodGroup/ray", "MembersMissing", "only 2 of 4 pods exist")
	s.coschedulingGroup("ray", 2)
	ray.runs(2)
}

func TestOldGroupsMinimumIsNeverAppliedToNewPods(t *testing.T) {
	s := prepare(t)
	groups := s.delayWatch("/apis/scheduling.x-k8s.io/v1alpha1/podgroups")
	s.coschedulingGroup("train", 2)
	s.startMuster()
	s.nodes(1, "cpu=8")
	s.pods("old", 2, inCoschedulingGroup("train")).runs(2)

	groups.pause()
	s.remove("old-0", "old-1")
	s.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
	s.coschedulingGroup("train", 3)
	train := s.pods("new", 2, inCoschedulingGroup("train"))
	train.waits(2, "StartFailed", `PodGroup "train" has changed`)

	groups.resume()
	train.waits(2, "MembersMissing", "only 2 of 3")
	train.add(1)
	train.runs(3)
}

func TestPodsOfADeletedGroupDoNotCountForItsNamesake(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	s.coschedulingGroup("train", 2)
	s.pods("old", 2, inCoschedulingGroup("train")).runs(2)
	s.kubectl("delete", "podgroups.scheduling.x-k8s.io", "train")
	train := s.pods("new", 1, inCoschedulingGroup("train"))
	train.waits(1, "PodGroupNotFound")
	s.coschedulingGroup("train", 2)
	train.waits(1, "MembersMissing", "only 1 of 2")

	s.muster.Kill()
	s.coschedulingGroup("train", 3)
	s.startMuster()
	train.waits(1, "MembersMissing", "only 1 of 3")
}

func TestGroupComesBeforeLabelsAndLabelsBeforeTheJob(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	s.coschedulingGroup("group", 5)
	s.job("a", 2, 2, nil, inCoschedulingGroup("group"), inGang("labels", 2)).waits(2, "MembersMissing", `Gang "group" (PodGroup)`, "at most 2 at once")
	b := s.job("b", 2, 2, nil, inGang("both", 3))
	b.waits(2, "MembersMissing", `Gang "both" waits`)
	s.job("c", 1, 1, nil, inGang("both", 3)).runs(1)
	b.runs(2)
}

func TestAPIThatIsInstalledLaterIsPickedUp(t *testing.T) {
	s := begin(t, private(t, cluster.Options{Version: version}))
	s.nodes(1, "cpu=8")
	s.gang("labels", 2).runs(2)
	s.pods("workload", 1, label("muster.dev/workload", "train")).waits(1, "WorkloadNotFound", "does not serve workloads")
	train := s.pods("train", 2, inCoschedulingGroup("train"))
	train.waits(2, "PodGroupNotFound", "does not serve podgroups in scheduling.x-k8s.io/v1alpha1")

	s.must(s.Install(s.ctx, cluster.Coscheduling))
	s.coschedulingGroup("train", 2)
	train.runs(2)
}
