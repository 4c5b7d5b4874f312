package integration

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const oneDevice = "{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}"

// devices publishes devices that are reached from a node ("nodeName: n1") or from several.
func (f *fixture) devices(pool, reach string, count int) {
	f.t.Helper()
	var devices []string
	for i := range count {
		devices = append(devices, fmt.Sprintf("{name: gpu-%d}", i))
	}
	f.apply(`
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {driver: gpu.example.com, %[2]s,
  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%[3]s]}}`, pool, reach, strings.Join(devices, ", "))
}

func (f *fixture) deviceClaim(name string) podOption {
	f.t.Helper()
	f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %s}, spec: %s}`, name, oneDevice)
	return claiming(name)
}

func claiming(name string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = append(t.Spec.ResourceClaims, v1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
}

// deviceTemplate gives each pod a claim of its own, for one device.
func (f *fixture) deviceTemplate() podOption { return f.claimsGPUs(1) }

func (f *fixture) claimsGPUs(count int) podOption {
	return f.claimsExactly(fmt.Sprint("gpus-", count), fmt.Sprintf("deviceClassName: gpu, count: %d", count))
}

// claimsExactly makes a ResourceClaimTemplate with one request.
func (f *fixture) claimsExactly(name, request string) podOption {
	f.t.Helper()
	f.apply(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: %s}, spec: {spec: {devices: {requests: [{name: r, exactly: {%s}}]}}}}`, name, request)
	return fromTemplate(name)
}

func fromTemplate(name string) podOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = append(t.Spec.ResourceClaims, v1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &name})
	}
}

// deviceNodes adds nodes with CPUs to spare, which each publish some devices. Muster may see those later than the nodes.
func (f *fixture) deviceNodes(count, devices int, options ...nodeOption) {
	f.t.Helper()
	for range count {
		name := f.nodes(1, "cpu=64", options...)
		f.devices(name, "nodeName: "+name, devices)
	}
}

// backedGPUs lets pods ask for devices by the resource nvidia.com/gpu.
func (f *fixture) backedGPUs(count int) podOption {
	f.t.Helper()
	f.apply(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: nvidia.com/gpu}}`)
	return requests(fmt.Sprint("cpu=1 gpu=", count))
}

// inBothWays runs a test with pods that claim their devices, and with pods that ask for an extended resource.
// The test gets two nodes with 4 devices each, and starts Muster.
func inBothWays(t *testing.T, test func(f *fixture, gpus func(count int) podOption)) {
	t.Parallel()
	t.Run("claimed", func(t *testing.T) {
		f := newFixture(t)
		f.deviceNodes(2, 4)
		test(f, f.claimsGPUs)
	})
	t.Run("as an extended resource", func(t *testing.T) {
		f := newFixture(t, allDeviceFeatures)
		f.deviceNodes(2, 4)
		f.backedGPUs(0)
		test(f, f.backedGPUs)
	})
}

// fieldIsSet waits until a field is set on exactly count objects of a kind.
func (f *fixture) fieldIsSet(count int, kind, field string) {
	f.t.Helper()
	f.eventually(func() error {
		if values := strings.Fields(f.kubectl("get", kind, "--output=jsonpath={.items[*]"+field+"}")); len(values) != count {
			return fmt.Errorf("%s have %s %q, want %d", kind, field, values, count)
		}
		return nil
	})
}

func (f *fixture) allocated(count int) {
	f.t.Helper()
	f.fieldIsSet(count, "resourceclaims", ".status.allocation.devices.results[0].device")
}
