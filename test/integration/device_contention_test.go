package integration

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestUrgentWorkPreemptsForDevicesInOneRound(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		f.startMuster()
		f.pods("low", 4, gpus(2)).runs(4)
		f.pods("bystander", 2).runs(2)

		train := f.gang("train", 2, gpus(3), f.urgent())
		f.evicted(4, "low")
		train.runsOn("n1", "n2")
		f.metricIs(preemptions, 1)

		f.pods("filler", 2, gpus(1)).runs(2)
		plain := f.pods("plain", 1, gpus(1), f.urgent())
		f.evicted(1, "filler")
		plain.runs(1)
		f.metricIs(victims, 5)
	})
}

// stallDeallocation keeps the claim controller from taking devices back, until resume is called.
func (f *fixture) stallDeallocation() (resume func()) {
	f.t.Helper()
	f.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [resourceclaims/status]}]}
  validations: [{expression: "request.namespace != '%[1]s' || has(object.status.allocation)", message: stalled}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, f.namespace)
	resume = func() {
		f.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", f.namespace, "--ignore-not-found")
	}
	f.t.Cleanup(resume)
	f.deviceClaim("probe")
	claims := f.Client.ResourceV1().ResourceClaims(f.namespace)
	probe, err := claims.Get(f.ctx, "probe", metav1.GetOptions{})
	f.must(err)
	f.until("the policy is in force", func() bool {
		_, err := claims.UpdateStatus(f.ctx, probe, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "stalled")
	})
	return resume
}

func TestPreemptorKeepsItsHoldUntilTheDevicesAreDeallocated(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(2, 4)
	f.startMuster()
	f.pods("low", 2, f.claimsGPUs(3)).runs(2)
	resume := f.stallDeallocation()
	train := f.gang("train", 2, f.claimsGPUs(2), f.urgent())
	f.evicted(1, "low")

	// Of the two devices that no claim has, the one beside the victim's is kept.
	other := f.pods("other", 2, f.claimsGPUs(1))
	other.waitsPartlyBound(1, 1, "Unschedulable", `room held for gang "train"`)
	train.waits(2, "Preempting")
	f.metricIs(victims, 1)

	resume()
	train.runs(2)
	f.metricIs(victims, 1)
}

// publishes gives n1 one pool, with a ResourceSlice for each piece of a spec.
func (f *fixture) publishes(slices ...string) {
	f.t.Helper()
	f.apply(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}`)
	for i, slice := range slices {
		f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1-%d}, spec: {driver: gpu.example.com, nodeName: n1,
		  pool: {name: n1, generation: 1, resourceSliceCount: %d}, %s}}`, i, len(slices), slice)
	}
}

// Each case starts the pod "low", and returns what the urgent gang asks for, and what makes the eviction of "low" help.
func TestNobodyIsEvictedForDevicesThatWouldNotComeFree(t *testing.T) {
	t.Parallel()
	keeperEnds := func(f *fixture) { f.remove("keeper-0") }
	for name, setUp := range map[string]func(f *fixture) (podOption, func(*fixture)){
		"a shared claim": func(f *fixture) (podOption, func(*fixture)) {
			f.publishes("devices: [{name: a}]")
			shared := f.deviceClaim("shared")
			f.pods("low", 1, shared).runs(1)
			f.pods("keeper", 1, shared, f.urgent()).runs(1)
			return f.claimsGPUs(1), keeperEnds
		},
		"admin access": func(f *fixture) (podOption, func(*fixture)) {
			f.publishes("devices: [{name: a}, {name: b}]")
			f.kubectl("label", "namespace", f.namespace, "resource.kubernetes.io/admin-access=true")
			f.pods("keeper", 1, f.claimsGPUs(1), f.urgent()).runs(1)
			f.pods("low", 1, f.claimsGPUs(1)).runs(1)
			f.pods("monitor", 1, f.claimsExactly("admin", "deviceClassName: gpu, allocationMode: All, adminAccess: true")).runs(1)
			return f.claimsGPUs(2), keeperEnds
		},
		"a taint": func(f *fixture) (podOption, func(*fixture)) {
			f.publishes("devices: [{name: a, taints: [{key: example.com/faulty, effect: NoSchedule}]}]")
			f.pods("low", 1, f.claimsExactly("tolerant", "deviceClassName: gpu, tolerations: [{operator: Exists}]")).runs(1)
			return f.claimsGPUs(1), func(f *fixture) { f.publishes("devices: [{name: a}]") }
		},
		"partitions": func(f *fixture) (podOption, func(*fixture)) {
			partition := func(name string, size int) string {
				return fmt.Sprintf(`{name: %s, attributes: {size: {int: %d}}, consumesCounters: [{counterSet: chip, counters: {slices: {value: "%[2]d"}}}]}`, name, size)
			}
			f.publishes(`sharedCounters: [{name: chip, counters: {slices: {value: "2"}}}]`,
				fmt.Sprintf("devices: [%s, %s, %s]", partition("left", 1), partition("right", 1), partition("whole", 2)))
			ofSize := func(size int) podOption {
				return f.claimsExactly(fmt.Sprint("size-", size), fmt.Sprintf(`deviceClassName: gpu, selectors: [{cel: {expression: "device.attributes['gpu.example.com'].size == %d"}}]`, size))
			}
			f.pods("keeper", 1, ofSize(1), f.urgent()).runs(1)
			f.pods("low", 1, ofSize(1)).runs(1)
			return ofSize(2), keeperEnds
		},
		"consumable capacity": func(f *fixture) (podOption, func(*fixture)) {
			f.publishes(`devices: [{name: a, allowMultipleAllocations: true, capacity: {memory: {value: "10"}}}]`)
			memory := func(amount int) podOption {
				return f.claimsExactly(fmt.Sprint("memory-", amount), fmt.Sprintf(`deviceClassName: gpu, capacity: {requests: {memory: "%d"}}`, amount))
			}
			f.pods("keeper", 1, memory(5), f.urgent()).runs(1)
			f.pods("low", 1, memory(4)).runs(1)
			return memory(7), keeperEnds
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, allDeviceFeatures)
			f.nodes(1, "cpu=8")
			asks, letEvictionHelp := setUp(f)
			train := f.gang("train", 1, asks, f.urgent())
			train.waits(1, "Unschedulable")
			f.syncWithMuster()
			f.metricIs(victims, 0)

			letEvictionHelp(f)
			f.evicted(1, "low")
			train.runs(1)
			f.metricIs(victims, 1)
		})
	}
}

func TestAllPodsThatShareAClaimAreEvictedForItsDevice(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(1, 1)
	f.startMuster()
	f.pods("low", 3, f.deviceClaim("shared")).runs(3)
	f.pods("bystander", 1).runs(1)
	train := f.gang("train", 1, f.claimsGPUs(1), f.urgent())
	f.evicted(3, "low")
	train.runs(1)
	f.metricIs(preemptions, 1)
}

func TestNoPodJoinsTheClaimOfAVictim(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(1, 1)
	f.startMuster()
	low := f.pods("low", 1, f.deviceClaim("shared"))
	low.runs(1)
	train := f.gang("train", 1, f.claimsGPUs(1), f.urgent())
	f.terminating(1)
	f.pods("plain", 1, claiming("shared")).waits(1, "Unschedulable", `held for gang "train"`)
	f.gang("member", 1, claiming("shared")).waits(1, "Unschedulable", `held for gang "train"`)
	f.evicted(1, "low")
	train.runs(1)
	f.metricIs(victims, 1)
}

func TestDevicesThatAllNodesReachAreFreedAndHeldFromAnyNode(t *testing.T) {
	f := newFixture(t)
	f.nodes(2, "cpu=8")
	f.devices("fabric", "allNodes: true", 2)
	f.startMuster()
	onFirst := selecting(v1.LabelHostname, "n1")
	f.pods("low", 2, f.claimsGPUs(1), onFirst).runs(2)
	train := f.gang("train", 1, f.claimsGPUs(2), f.urgent(), selecting(v1.LabelHostname, "n2"))
	f.terminating(2)
	f.remove("low-0")
	f.allocated(1)
	f.pods("plain", 1, f.claimsGPUs(1), onFirst).waits(1, "Unschedulable", `held for gang "train"`)
	f.remove("low-1")
	train.runsOn("n2")
	f.metricIs(victims, 2)
}

func TestHeldMembersThatShareAClaimKeepItsDevicesOnce(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(1, 2)
	f.startMuster()
	f.pods("low", 1, requests("cpu=62")).runs(1)
	f.gang("train", 3, f.deviceClaim("shared"), f.urgent())
	f.terminating(1)
	f.pods("other", 2, f.claimsGPUs(1), requests("")).waitsPartlyBound(1, 1, "Unschedulable", `held for gang "train"`)
}

func TestReservationKeepsDevicesAndLetsBackfillUseThem(t *testing.T) {
	inBothWays(t, func(f *fixture, gpus func(int) podOption) {
		f.configure(musterProfile("reservation: {after: 1ms}"))
		f.startMuster()
		f.pods("busy", 1, gpus(2), runtime("1h")).runs(1)
		train := f.gang("train", 2, gpus(4))
		train.waits(2, "Unschedulable", reserved)

		f.pods("long", 1, gpus(1)).waits(1, "Unschedulable", `reserved for gang "train"`)
		f.pods("short", 1, gpus(4), runtime("1m")).runs(1)
		f.remove("short-0", "busy-0")
		train.runsOn("n1", "n2")
	})
}

func TestGangIsMovedToARackThatHasItsDevices(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 2s}"))
	f.deviceNodes(2, 4, nodeLabel(rack, "a"))
	f.deviceNodes(3, 4, nodeLabel(rack, "b"))
	f.startMuster()
	train := f.parallelSet("train", 2, f.claimsGPUs(4), inOneRack, label("muster.dev/min-count", "2"), label("muster.dev/disruption", "all"))
	train.runsOn("n1", "n2")
	f.nextSecond()
	bound, _ := train.list()
	f.kubectl("cordon", bound[0].Spec.NodeName, "n5")
	f.remove(bound[0].Name)
	f.event("StatefulSet/train", "Repairing", "its domain lacks the room that it would have elsewhere")
	f.remove(bound[1].Name)
	train.runsOn("n3", "n4")
	f.allocated(2)
}
