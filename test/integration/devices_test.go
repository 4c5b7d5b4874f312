package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDevicesArePacked(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		f.startMuster()
		plain := f.pods("plain", 2, gpus(1))
		plain.runs(2)
		f.gang("pair", 2, gpus(1)).runs(2)
		f.pods("whole", 1, gpus(4)).runs(1)
	})
}

func TestPodsWithoutDevicesKeepOffTheNodesThatHaveThem(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(1, 4)
	f.nodes(1, "cpu=8")
	for _, node := range []string{"n1", "n2"} {
		f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: nics-%[1]s}, spec: {driver: nic.example.com, nodeName: %[1]s,
		  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [{name: nic}]}}`, node)
	}
	f.startMuster()
	f.gang("train", 2).runsOn("n2", "n2")
	f.pods("plain", 1).runsOn("n2")
}

func TestDevicesCountInTheTree(t *testing.T) {
	f := newFixture(t)
	for rack, size := range map[string]int{"1": 1, "2": 3, "3": 2} {
		f.deviceNodes(size, 4, nodeLabel(gkeBlock, "a"), nodeLabel(gkeRack, rack))
	}
	f.startMuster()
	f.gang("train", 2, f.claimsGPUs(4)).liesIn("a3 a3")
	f.event("Pod/train-0", "GangStarted", "1 rack")
}

func TestGangSpansNodesThatCountItsResourceAndNodesThatPublishIt(t *testing.T) {
	f := newFixture(t, allDeviceFeatures)
	f.deviceNodes(1, 4)
	f.nodes(1, "cpu=64 gpu=4")
	gpus := f.backedGPUs(2)
	f.startMuster()
	large := f.gang("large", 5, gpus)
	large.waits(5, "Unschedulable", "Insufficient nvidia.com/gpu")
	f.event("Pod/large-0", "Unschedulable", "4 of 5 pods fit")
	f.provenNotToFit()
	large.removeAll()

	f.gang("train", 4, gpus).runsOn("n1", "n1", "n2", "n2")
	f.allocated(2)
	f.plugin().says("nodes", 0, "8 nvidia.com/gpu on 2 nodes: 8 used")

	urgent := f.gang("urgent", 2, f.backedGPUs(4), f.urgent())
	f.evicted(4, "train")
	urgent.runsOn("n1", "n2")
	f.allocated(1)
}

func TestGangCompletesAfterACrashBetweenItsBindings(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		allow := f.refuseBindings("train-1")
		f.startMuster()
		train := f.gang("train", 2, gpus(4))
		train.waitsPartlyBound(1, 1, "BindingFailed")
		f.allocated(2)

		f.muster.Kill()
		allow()
		f.startMuster()
		train.runsOn("n1", "n2")
		f.allocated(2)
	})
}

func TestDevicesOfAGangThatIsIncompleteAfterACrashAreReleased(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		f.apply(slowVolume)
		f.startMuster()
		train := f.pods("train", 1, inGang("train", 2), gpus(4))
		train.add(1, mounting("data"))
		train.waits(2, "Preparing")
		f.until("the first member has its devices", func() bool {
			return strings.Contains(f.kubectl("get", "resourceclaims", "--output=jsonpath={.items[*].status.reservedFor[*].name}"), "train-0")
		})

		f.muster.Kill()
		f.remove("train-1")
		f.startMuster()
		f.allocated(0)
	})
}

func TestPlainPodStartsAfterACrashBeforeItsBinding(t *testing.T) {
	f := newFixture(t, allDeviceFeatures)
	f.deviceNodes(1, 1)
	gpu := f.backedGPUs(1)
	var first atomic.Bool
	binding := f.gate()
	binding.close()
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/binding") && first.CompareAndSwap(false, true) {
			binding.wait()
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	plain := f.pods("plain", 1, gpu)
	f.until("its binding is sent", first.Load)
	f.allocated(1)

	f.muster.Kill()
	binding.open()
	f.startMuster()
	plain.runs(1)
	f.allocated(1)
}

func TestHoldKeepsItsDevicesAndNoMore(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		f.kubectl("cordon", "n2")
		f.startMuster()
		train := f.gang("train", 2, gpus(1))
		train.runs(2)
		f.remove("train-1")
		f.allocated(1)

		f.pods("beside", 1, gpus(2)).runs(1)
		plain, pair := f.pods("plain", 1, gpus(1)), f.gang("single", 1, gpus(1))
		plain.waits(1, "Unschedulable", `room held for gang "train"`)
		pair.waits(1, "Unschedulable", `held for gang "train"`)
		f.metricIs("muster_held_idle_resources", 2) // A CPU and a device.
		train.add(1)
		train.runs(2)
	})
}

func TestWhatIsMissingForAClaimIsNamed(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	train := f.gang("train", 2, fromTemplate("gpus-1"))
	train.waits(2, "MemberBlocked", "ResourceClaimTemplate gpus-1 does not exist")
	f.plugin().says("why train", 0, "ResourceClaimTemplate gpus-1 does not exist")
	f.claimsGPUs(1)
	train.waits(2, "MemberBlocked", "DeviceClass gpu does not exist")
	f.devices("n1", "nodeName: n1", 2)
	train.runs(2)
}

func TestLeaderWaitsUntilItsWorkersDevicesAreFree(t *testing.T) {
	f := newFixture(t, operators)
	f.deviceNodes(1, 3)
	f.startMuster()
	gpu := f.claimsGPUs(1)
	f.pods("busy", 1, gpu).runs(1)
	leader := f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 1, gpu), 1, gpu)
	leader.waits(1, "Unschedulable", "the 2 pods that will be made once it has started (cpu: 2, gpu: 2)")

	f.remove("busy-0")
	leader.runs(1)
	f.pods("other", 1, gpu).waits(1, "Unschedulable", "room held for gang")
}

func TestLeaderWaitsForTheTemplateOfItsWorkers(t *testing.T) {
	f := newFixture(t, operators)
	f.deviceNodes(1, 2)
	f.startMuster()
	leader := f.lwsLeaders(f.leaderWorkerSet("", "LeaderReady", 1, fromTemplate("gpus-1")), 1)
	leader.waits(1, "MemberBlocked", "ResourceClaimTemplate gpus-1 does not exist")
	f.claimsGPUs(1)
	leader.runs(1)
}

func TestKubectlSpeaksOfDevicesByClass(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(2, 4)
	f.startMuster()
	f.job("busy", 3, 3, nil, f.claimsGPUs(2)).runs(3)
	f.gang("train", 2, f.claimsGPUs(3)).waits(2, "Unschedulable", "Insufficient gpu")
	f.pods("cpus", 1, requests("cpu=2"), runningOn("n1"))

	kubectl := f.plugin()
	kubectl.says("nodes", 0, "8 gpu on 2 nodes: 6 used", "job/busy (4 GPUs)", "job/busy (2 GPUs)")
	kubectl.says("why train", 0, "0 2 0 cpu: 1, gpu: 3", "0 of 2 pods fit; the other 2 need cpu: 1, gpu: 3 each. 2 nodes: 2 Insufficient gpu",
		"In use by: job/busy (3 pods)", "!cpus", "2 more nodes like n1, or the end of 3 running pods")
	first, second := f.jobManifest("first", 2, nil, f.claimsGPUs(1)), f.jobManifest("second", 2, nil, f.claimsGPUs(1))
	kubectl.reading(first+second).says("fit -f -", 2, "job/first would start now", "job/second would wait")
	kubectl.reading(f.jobManifest("urgent", 2, nil, f.claimsGPUs(4), f.urgent())).says("fit -f -", 0, "Preempts: job/busy (3 pods)")
}
