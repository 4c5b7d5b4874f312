package whatif

import (
	"context"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/placement"
)

const (
	gpuDriver   = "gpu.nvidia.com"
	gpusPerNode = 8
)

// deviceFleet returns nodes that publish their GPUs, and members that each claim all those of one node.
func deviceFleet(b *testing.B, nodes, members int) (*harness, *scenario) {
	h, s := newHarness(b), &scenario{need: members}
	api := h.profile.ClientSet().(*fake.Clientset).Tracker()
	h.must(api.Add(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: gpuDriver}, Spec: resourcev1.DeviceClassSpec{
		Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", gpuDriver)}}},
	}}))
	for i := range nodes {
		node := newNode(fmt.Sprint("n", i), nodeCPUs)
		h.cache.AddNode(klog.Background(), node)
		spec := resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: 1}}
		for gpu := range gpusPerNode {
			spec.Devices = append(spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", gpu)})
		}
		h.must(api.Add(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: spec}))
	}
	for i := range members {
		pod := newPod(fmt.Sprint("m", i), "a", 1)
		pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: new("gpus")}}
		pod.Status.ResourceClaimStatuses = []v1.PodResourceClaimStatus{{Name: "gpus", ResourceClaimName: &pod.Name}}
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: types.UID("claim-" + pod.Name), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))},
		}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpus", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: gpuDriver, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: gpusPerNode,
		}}}
		h.must(api.Add(claim))
		s.members = append(s.members, pod)
	}
	h.profile.SharedInformerFactory().Start(h.ctx.Done())
	h.profile.SharedInformerFactory().WaitForCacheSync(h.ctx.Done())
	h.must(wait.PollUntilContextCancel(h.ctx, time.Millisecond, true, func(context.Context) (bool, error) {
		slices, err := h.profile.SharedDRAManager().ResourceSlices().ListWithDeviceTaintRules()
		return len(slices) == nodes && len(h.profile.devices.Claims()) == members, err
	}))
	return h, s
}

func BenchmarkDevices(b *testing.B) {
	for _, c := range []struct {
		nodes, members int
		want           placement.Verdict
	}{{500, 501, placement.NoFit}, {5000, 5001, placement.NoFit}, {500, 256, placement.Placed}, {5000, 2560, placement.Placed}} {
		b.Run(fmt.Sprintf("%d members on %d nodes", c.members, c.nodes), func(b *testing.B) {
			h, s := deviceFleet(b, c.nodes, c.members)
			for b.Loop() {
				if outcome := h.plan(s, budget); outcome.Verdict != c.want {
					b.Fatalf("the verdict is %v: %v", outcome.Verdict, outcome.Wait)
				}
			}
		})
	}
}
