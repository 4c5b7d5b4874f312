package cluster

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeviceClass selects the devices of the driver of the same name, and backs an extended resource.
func DeviceClass(driver, resource string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: resourcev1.DeviceClassSpec{
		Selectors:            []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}},
		ExtendedResourceName: &resource,
	}}
}

// ResourceSlice has the name of a node, and publishes its devices.
func ResourceSlice(driver, node string, devices int) *resourcev1.ResourceSlice {
	spec := resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}}
	for i := range devices {
		spec.Devices = append(spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: spec}
}
