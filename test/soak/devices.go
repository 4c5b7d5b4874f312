package main

import (
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"muster.dev/muster/test/promise"
)

const (
	deviceDriver = "gpu.example.com"
	nodeDevices  = 4
)

var claimTemplates = resourcev1.SchemeGroupVersion.WithResource("resourceclaimtemplates")

// askForDevices has each pod claim some, or ask for the extended resource that their class backs.
func (w *workload) askForDevices(rng *rand.Rand) {
	count := 1 + rng.IntN(nodeDevices)
	if rng.IntN(2) == 0 {
		w.template.Spec.Containers[0].Resources.Limits = v1.ResourceList{promise.Device: *resource.NewQuantity(int64(count), resource.DecimalSI)}
		return
	}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: w.meta()}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpus", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: deviceDriver, Count: int64(count)}}}
	w.add(claimTemplates, "ResourceClaimTemplate", template)
	w.template.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &template.Name}}
	promise.MarkDevices(&w.template.ObjectMeta, count)
}
