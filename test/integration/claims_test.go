package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestDevicesFromATemplateAreAllocatedForAllOrNone(t *testing.T) {
	f := startFixture(t)
	f.nodes(3, "cpu=64")
	f.devices("n1", "nodeName: n1", 4)
	f.devices("n2", "nodeName: n2", 3)
	train := f.job("train", 8, 8, nil, f.deviceTemplate())
	train.waits(8, "Unschedulable", "Insufficient gpu")
	f.event("Job/train", "Unschedulable", "7 of 8 pods fit", "needs cpu: 1, gpu: 1")
	f.provenNotToFit()
	f.allocated(0)

	f.devices("n3", "nodeName: n3", 1)
	train.runsOn("n1", "n1", "n1", "n1", "n2", "n2", "n2", "n3")
	f.allocated(8)
}

func TestMembersWithClaimsOfTheirOwnAreNotPlannedOntoOneDevice(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=64")
	f.nodes(1, "cpu=1")
	f.devices("n1", "nodeName: n1", 1)
	f.devices("n2", "nodeName: n2", 1)
	train := f.pods("train", 0, inGang("train", 2))
	train.add(1, f.deviceClaim("first"))
	train.add(1, f.deviceClaim("second"))
	train.runsOn("n1", "n2")
	if n := f.metric(plansDropped); n != 0 {
		t.Errorf("%v plans were dropped", n)
	}
}

func TestGangThatSharesALocalDeviceFindsTheNodeThatTakesAllOfIt(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=64 pods=11")
	f.nodes(1, "cpu=12")
	f.devices("n1", "nodeName: n1", 1)
	f.devices("n2", "nodeName: n2", 1)
	train := f.gang("train", 12, f.deviceClaim("shared"))
	train.runs(12)
	if n := train.perNode()["n2"]; n != 12 || f.metric(plansDropped) > 0 {
		t.Errorf("%d pods run on n2, after %v dropped plans", n, f.metric(plansDropped))
	}
}

func TestGangThatSharesARacksDeviceWaitsForARackThatTakesIt(t *testing.T) {
	f := startFixture(t)
	f.racks(2, 2)
	for _, name := range []string{"a", "b"} {
		f.devices(name, fmt.Sprintf("nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}", rack, name), 1)
	}
	train := f.gang("train", 3, f.deviceClaim("link"))
	train.waits(3, "Unschedulable")
	f.allocated(0)
	f.nodes(1, "cpu=1", nodeLabel(rack, "b"))
	train.runsOn("n3", "n4", "n5")
}

func TestStartThatFailsGivesItsDevicesBack(t *testing.T) {
	f := startFixture(t)
	f.apply(slowVolume)
	f.nodes(1, "cpu=8")
	f.devices("n1", "nodeName: n1", 2)
	train := f.pods("train", 1, inGang("train", 3), f.deviceClaim("shared"))
	train.add(1, f.deviceClaim("own"))
	train.add(1, mounting("data"))
	train.waits(3, "Preparing")
	f.allocated(2)

	f.remove("train-2")
	train.waits(2, "MembersMissing")
	f.allocated(0)
}

func TestMemberWhoseClaimAppearsStartsTheGangWhileAnothersIsMissing(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.devices("n1", "nodeName: n1", 1)
	train := f.pods("train", 0, inGang("train", 1))
	train.add(1, claiming("never"))
	train.add(1, claiming("later"))
	train.waits(2, "MemberBlocked")
	f.deviceClaim("later")
	train.runs(1)
}

func (f *fixture) localVolume(node string) {
	f.t.Helper()
	f.apply(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]s}, spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  local: {path: /disk}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}`,
		f.namespace, node)
}

func TestTwoMembersAreNotPlannedOntoOneLocalVolume(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=8")
	f.localVolume("n1")
	train := f.pods("train", 0, inGang("train", 2))
	for _, name := range []string{"first", "second"} {
		f.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name)
		train.add(1, mounting(name))
	}
	train.waits(2, "Unschedulable", "didn't find available persistent volumes")
	f.fieldIsSet(0, "persistentvolumeclaims", ".spec.volumeName")

	f.localVolume("n2")
	train.runsOn("n1", "n2")
}

func TestGangThatSharesAVolumeYetToBeProvisionedSpansNodes(t *testing.T) {
	f := startFixture(t)
	f.apply("%s", strings.Replace(slowVolume, "ReadWriteOnce", "ReadWriteMany", 1))
	f.nodes(3, "cpu=1")
	train := f.gang("train", 3, mounting("data"))
	train.waits(3, "Preparing", "PersistentVolumeClaim data")
	f.provision()
	train.runsOn("n1", "n2", "n3")
}

func TestMemberThatNeedsTheOnlyLargeDevicePicksFirst(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=8")
	f.devices("n1", "nodeName: n1", 0)
	f.kubectl("patch", "resourceslice", "n1", "--type=merge", `--patch={"spec": {"devices": [
	  {"name": "a-large", "attributes": {"large": {"bool": true}}}, {"name": "b-small", "attributes": {"large": {"bool": false}}}]}}`)
	f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: large}, spec: {devices: {requests: [{name: gpu,
	  exactly: {deviceClassName: gpu, selectors: [{cel: {expression: "device.attributes['gpu.example.com'].large"}}]}}]}}}`)
	train := f.pods("train", 0, inGang("train", 2))
	train.add(1, f.deviceClaim("any"))
	train.add(1, claiming("large"))
	train.runs(2)
}

func TestDevicesThatAKilledStartLeftBehindAreGivenBack(t *testing.T) {
	f := startFixture(t)
	f.apply(slowVolume)
	f.nodes(1, "cpu=8")
	f.devices("n1", "nodeName: n1", 1)
	train := f.pods("train", 0, inGang("train", 2))
	train.add(1, f.deviceClaim("own"))
	train.add(1, mounting("data"))
	f.allocated(1)

	f.muster.Kill()
	f.remove("train-1")
	train.add(1)
	f.kubectl("cordon", "n1")
	f.nodes(1, "cpu=8")
	f.devices("n2", "nodeName: n2", 1)
	f.startMuster()
	train.runsOn("n2", "n2")
}

func TestGangThatCannotShareALocalVolumeLeavesItUnbound(t *testing.T) {
	f := newFixture(t)
	f.nodes(2, "cpu=1")
	f.localVolume("n1")
	f.kubectl("patch", "persistentvolume", f.namespace+"-n1", `--patch={"spec": {"accessModes": ["ReadWriteMany"]}}`)
	f.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	f.startMuster()
	f.gang("train", 2, mounting("data")).waits(2, "Unschedulable")
	f.fieldIsSet(0, "persistentvolumeclaims", ".spec.volumeName")
}
