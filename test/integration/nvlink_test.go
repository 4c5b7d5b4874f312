package integration

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	clique        = "nvidia.com/gpu.clique"
	nodesInARack  = 18
	podsInEachJob = 16
)

// nvlinkRack adds nodes that publish 4 GPUs and a channel, each under the driver and the class that NVIDIA uses.
func (f *fixture) nvlinkRack(name string) sets.Set[string] {
	f.t.Helper()
	nodes := sets.New[string]()
	for range nodesInARack {
		node := f.nodes(1, "cpu=64", nodeLabel(clique, name))
		nodes.Insert(node)
		for driver, devices := range map[string]string{
			"gpu.nvidia.com": "{name: gpu-0}, {name: gpu-1}, {name: gpu-2}, {name: gpu-3}", "compute-domain.nvidia.com": "{name: channel-0}",
		} {
			f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s-%[2]s}, spec: {driver: %[2]s, nodeName: %[1]s,
			  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%[3]s]}}`, node, driver, devices)
		}
	}
	return nodes
}

func TestUrgentJobSetTakesTwoNVLinkRacksAndOutlivesANode(t *testing.T) {
	f := newFixture(t, operators)
	for class, driver := range map[string]string{"gpu.nvidia.com": "gpu.nvidia.com", "compute-domain-default-channel.nvidia.com": "compute-domain.nvidia.com"} {
		f.apply(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %s}, spec: {selectors: [{cel: {expression: "device.driver == '%s'"}}]}}`, class, driver)
	}
	racks := []sets.Set[string]{f.nvlinkRack("a"), f.nvlinkRack("b")}
	f.startMuster()
	gpus := f.claimsExactly("gpus", "deviceClassName: gpu.nvidia.com, count: 4")
	channel := f.claimsExactly("channel", "deviceClassName: compute-domain-default-channel.nvidia.com")
	low := f.pods("low", 2*nodesInARack, gpus)
	low.runs(2 * nodesInARack)
	f.removeTerminatingPods()

	worker := []podOption{gpus, channel, f.urgent(), replicatedJob("workers"), annotation("muster.dev/segment-size", "16"), annotation("muster.dev/segment-topology", clique)}
	set := f.jobSet("", f.jobs("workers", 2, podsInEachJob, "", worker...))
	var jobs []*podSet
	for _, index := range []string{"0", "1"} {
		jobs = append(jobs, f.jobOf(set, "workers-"+index, podsInEachJob, append(worker, label("jobset.sigs.k8s.io/job-index", index))...))
	}
	eachJobRunsInOneRack := func() {
		t.Helper()
		for _, job := range jobs {
			job.runs(podsInEachJob)
			if nodes := slices.Collect(maps.Keys(job.perNode())); !racks[0].HasAll(nodes...) && !racks[1].HasAll(nodes...) {
				t.Fatalf("%s runs on %v", job.name, job.perNode())
			}
		}
	}
	eachJobRunsInOneRack()
	f.metricIs(preemptions, 1)
	f.metricIs(victims, 2*podsInEachJob)

	bound, _ := jobs[1].list()
	f.kubeletAccepts(bound[0].Name)
	f.killNode(bound[0])
	f.metricReaches(victims, 2*podsInEachJob+1)
	eachJobRunsInOneRack()
	low.runs(3)
	f.allocated(3 + 2*2*podsInEachJob)
}
