package integration

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const oneDevice = "{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}"

// devices publishes devices that are reached from a node ("nodeName: n1") or from several.
func (s *story) devices(pool, reach string, count int) {
	s.t.Helper()
	var devices []string
	for i := range count {
		devices = append(devices, fmt.Sprintf("{name: gpu-%d}", i))
	}
	s.apply(`
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {driver: gpu.example.com, %[2]s,
  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%[3]s]}}`, pool, reach, strings.Join(devices, ", "))
}

func (s *story) deviceClaim(name string) podOption {
	s.t.Helper()
	s.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %s}, spec: %s}`, name, oneDevice)
	return claiming(name)
}

func claiming(name string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = append(t.Spec.ResourceClaims, v1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
}

func (s *story) deviceTemplate() podOption {
	s.t.Helper()
	s.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {spec: %s}}`, oneDevice)
	return func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = append(t.Spec.ResourceClaims, v1.PodResourceClaim{Name: "gpu", ResourceClaimTemplateName: new("gpu")})
	}
}

// settled waits until a field is set on so many objects of a kind.
func (s *story) settled(count int, kind, field string) {
	s.t.Helper()
	s.eventually(func() error {
		if values := strings.Fields(s.kubectl("get", kind, "--output=jsonpath={.items[*]"+field+"}")); len(values) != count {
			return fmt.Errorf("%s have %s %q, want %d", kind, field, values, count)
		}
		return nil
	})
}

func (s *story) allocated(count int) {
	s.t.Helper()
	s.settled(count, "resourceclaims", ".status.allocation.devices.results[0].device")
}

func TestDevicesFromATemplateAreAllocatedForAllOrNone(t *testing.T) {
	s := begin(t)
	s.nodes(3, "cpu=64")
	s.devices("n1", "nodeName: n1", 4)
	s.devices("n2", "nodeName: n2", 3)
	train := s.job("train", 8, 8, nil, s.deviceTemplate())
	train.waits(8, "Unschedulable", "cannot allocate all claims")
	s.event("Job/train", "Unschedulable", "7 of 8 pods fit")
	s.provenNotToFit()
	s.allocated(0)

	s.devices("n3", "nodeName: n3", 1)
	train.runsOn("n1", "n1", "n1", "n1", "n2", "n2", "n2", "n3")
	s.allocated(8)
}

func TestMembersWithClaimsOfTheirOwnAreNotPlannedOntoOneDevice(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=64")
	s.nodes(1, "cpu=1")
	s.devices("n1", "nodeName: n1", 1)
	s.devices("n2", "nodeName: n2", 1)
	train := s.pods("train", 0, inGang("train", 2))
	train.add(1, s.deviceClaim("first"))
	train.add(1, s.deviceClaim("second"))
	train.runsOn("n1", "n2")
	if n := s.metric(plansDropped); n != 0 {
		t.Errorf("%v plans were dropped", n)
	}
}

func TestGangThatSharesALocalDeviceFindsTheNodeThatTakesAllOfIt(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=64 pods=11")
	s.nodes(1, "cpu=12")
	s.devices("n1", "nodeName: n1", 1)
	s.devices("n2", "nodeName: n2", 1)
	train := s.gang("train", 12, s.deviceClaim("shared"))
	train.runs(12)
	if n := train.perNode()["n2"]; n != 12 || s.metric(plansDropped) > 0 {
		t.Errorf("%d pods run on n2, after %v dropped plans", n, s.metric(plansDropped))
	}
}

func TestGangThatSharesARacksDeviceWaitsForARackThatTakesIt(t *testing.T) {
	s := begin(t)
	s.racks(2, 2)
	for _, name := range []string{"a", "b"} {
		s.devices(name, fmt.Sprintf("nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}", rack, name), 1)
	}
	train := s.gang("train", 3, s.deviceClaim("link"))
	train.waits(3, "Unschedulable")
	s.allocated(0)
	s.nodes(1, "cpu=1", nodeLabel(rack, "b"))
	train.runsOn("n3", "n4", "n5")
}

func TestStartThatFailsGivesItsDevicesBack(t *testing.T) {
	s := begin(t)
	s.apply(slowVolume)
	s.nodes(1, "cpu=8")
	s.devices("n1", "nodeName: n1", 2)
	train := s.pods("train", 1, inGang("train", 3), s.deviceClaim("shared"))
	train.add(1, s.deviceClaim("own"))
	train.add(1, mounting("data"))
	train.waits(3, "Preparing")
	s.allocated(2)

	s.remove("train-2")
	train.waits(2, "MembersMissing")
	s.allocated(0)
}

func TestMemberWhoseClaimAppearsStartsTheGangWhileAnothersIsMissing(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	s.devices("n1", "nodeName: n1", 1)
	train := s.pods("train", 0, inGang("train", 1))
	train.add(1, claiming("never"))
	train.add(1, claiming("later"))
	train.waits(2, "MemberBlocked")
	s.deviceClaim("later")
	train.runs(1)
}

func (s *story) localVolume(node string) {
	s.t.Helper()
	s.apply(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]s}, spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  local: {path: /disk}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}`,
		s.namespace, node)
}

func TestTwoMembersAreNotPlannedOntoOneLocalVolume(t *testing.T) {
	s := begin(t)
	s.nodes(2, "cpu=8")
	s.localVolume("n1")
	train := s.pods("train", 0, inGang("train", 2))
	for _, name := range []string{"first", "second"} {
		s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name)
		train.add(1, mounting(name))
	}
	train.waits(2, "Unschedulable", "didn't find available persistent volumes")
	s.settled(0, "persistentvolumeclaims", ".spec.volumeName")

	s.localVolume("n2")
	train.runsOn("n1", "n2")
}

func TestGangThatSharesAVolumeYetToBeProvisionedSpansNodes(t *testing.T) {
	s := begin(t)
	s.apply(strings.Replace(slowVolume, "ReadWriteOnce", "ReadWriteMany", 1))
	s.nodes(3, "cpu=1")
	train := s.gang("train", 3, mounting("data"))
	train.waits(3, "Preparing", "PersistentVolumeClaim data")
	s.provision()
	train.runsOn("n1", "n2", "n3")
}

func TestMemberThatNeedsTheOnlyLargeDevicePicksFirst(t *testing.T) {
	s := begin(t)
	s.nodes(1, "cpu=8")
	s.devices("n1", "nodeName: n1", 0)
	s.kubectl("patch", "resourceslice", "n1", "--type=merge", `--patch={"spec": {"devices": [
	  {"name": "a-large", "attributes": {"large": {"bool": true}}}, {"name": "b-small", "attributes": {"large": {"bool": false}}}]}}`)
	s.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: large}, spec: {devices: {requests: [{name: gpu,
	  exactly: {deviceClassName: gpu, selectors: [{cel: {expression: "device.attributes['gpu.example.com'].large"}}]}}]}}}`)
	train := s.pods("train", 0, inGang("train", 2))
	train.add(1, s.deviceClaim("any"))
	train.add(1, claiming("large"))
	train.runs(2)
}

func TestDevicesThatAKilledStartLeftBehindAreGivenBack(t *testing.T) {
	s := begin(t)
	s.apply(slowVolume)
	s.nodes(1, "cpu=8")
	s.devices("n1", "nodeName: n1", 1)
	train := s.pods("train", 0, inGang("train", 2))
	train.add(1, s.deviceClaim("own"))
	train.add(1, mounting("data"))
	s.allocated(1)

	s.muster.Kill()
	s.remove("train-1")
	train.add(1)
	s.kubectl("cordon", "n1")
	s.nodes(1, "cpu=8")
	s.devices("n2", "nodeName: n2", 1)
	s.startMuster()
	train.runsOn("n2", "n2")
}

func TestGangThatCannotShareALocalVolumeLeavesItUnbound(t *testing.T) {
	s := prepare(t)
	s.nodes(2, "cpu=1")
	s.localVolume("n1")
	s.kubectl("patch", "persistentvolume", s.namespace+"-n1", `--patch={"spec": {"accessModes": ["ReadWriteMany"]}}`)
	s.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	s.startMuster()
	s.gang("train", 2, mounting("data")).waits(2, "Unschedulable")
	s.settled(0, "persistentvolumeclaims", ".spec.volumeName")
}
