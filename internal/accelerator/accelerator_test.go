package accelerator

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichNamesAreAccelerators(t *testing.T) {
	type names = []string
	never := names{"rdma/hca_shared_devices_a", "vpc.amazonaws.com/efa", "vpc.amazonaws.com/pod-eni", "nvidia.com/hostdev", "intel.com/sriov_netdevice",
		"compute-domain-default-channel.nvidia.com", "networking.gke.io.networks/gpu-1", "dra.net"}
	for name, tc := range map[string]struct{ configured, offered, yes, no names }{
		"well-known ones": {
			offered: names{"example.com/fpga", "nvidia.com/gpu"},
			yes:     names{"nvidia.com/gpu", "nvidia.com/mig-1g.10gb", "google.com/tpu", "huawei.com/Ascend910", "gpu.nvidia.com", "gpu.intel.com"},
			no:      append(names{"example.com/fpga", "gpu.intel.com/millicores", "nvidia.com/gpumem"}, never...),
		},
		"a cluster without them": {offered: append(names{"example.com/fpga"}, never...), yes: names{"example.com/fpga", "unicorn.example.com"}, no: never},
		"configured ones":        {configured: names{"Example.com/FPGA"}, offered: names{"nvidia.com/gpu"}, yes: names{"example.com/fpga"}, no: names{"nvidia.com/gpu"}},
	} {
		set := NewSet(tc.configured, slices.Values(tc.offered))
		for _, device := range slices.Concat(tc.yes, tc.no) {
			if got := set.Has(device); got != slices.Contains(tc.yes, device) {
				t.Errorf("%s: Has(%q) is %t", name, device, got)
			}
		}
	}
}

func TestCountAddsRequestsAndAllocatedClaims(t *testing.T) {
	var pod v1.Pod
	var claim resourcev1.ResourceClaim
	if err := yaml.UnmarshalStrict([]byte(`
spec:
  resourceClaims: [{name: shared, resourceClaimName: shared}, {name: unknown, resourceClaimName: unknown}]
  containers:
  - resources:
      requests: {cpu: 8, hugepages-2Mi: 1Gi, nvidia.com/gpu: 4, amd.com/gpu: 0, rdma/ib: 1, deviceclass.resource.kubernetes.io/tpu.google.com: 1}`), &pod); err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict([]byte(`
spec:
  devices:
    requests:
    - {name: a, exactly: {deviceClassName: gpu.nvidia.com, count: 2}}
    - {name: b, firstAvailable: [{name: whole, deviceClassName: gpu.nvidia.com}, {name: part, deviceClassName: mig.nvidia.com}]}
    - {name: channel, exactly: {deviceClassName: compute-domain-default-channel.nvidia.com}}
    - {name: monitor, exactly: {deviceClassName: gpu.nvidia.com, adminAccess: true}}
status:
  allocation: {devices: {results: [{request: a}, {request: a}, {request: b/part}, {request: channel}, {request: monitor}]}}`), &claim); err != nil {
		t.Fatal(err)
	}
	find := func(_, name string) *resourcev1.ResourceClaim {
		return map[string]*resourcev1.ResourceClaim{"shared": &claim}[name]
	}
	const want = "2 gpu.nvidia.com and 1 mig.nvidia.com and 8 nvidia.com/gpu and 2 tpu.google.com"
	for _, set := range []Set{{}, {anyOther: true}} {
		if got := set.Count([]*v1.Pod{&pod, &pod}, find).String(); got != want {
			t.Errorf("%+v counts %s, want %s", set, got, want)
		}
	}
}
