// Package placeholder makes pods that stand for others that do not exist yet, from their template
// or from their total. They are planned and held for, and exist only in memory.
package placeholder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
)

const (
	// maxPods bounds the number of placeholders for one total.
	maxPods = 256
	// uidPrefix cannot begin the UID of a real pod.
	uidPrefix = "placeholder/"
)

// Is reports whether a pod is a placeholder.
func Is(pod *v1.Pod) bool { return strings.HasPrefix(string(pod.UID), uidPrefix) }

func requests(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// Remainder returns a total less the requests of some pods. It keeps only the positive amounts of CPU,
// memory and devices.
func Remainder(total v1.ResourceList, pods []*v1.Pod) v1.ResourceList {
	left := total.DeepCopy()
	for _, pod := range pods {
		for name, quantity := range requests(pod) {
			amount := left[name]
			amount.Sub(quantity)
			left[name] = amount
		}
	}
	maps.DeleteFunc(left, func(name v1.ResourceName, amount resource.Quantity) bool {
		return amount.Sign() <= 0 || name != v1.ResourceCPU && name != v1.ResourceMemory && !isDevice(name)
	})
	return left
}

// isDevice leaves out the keys of a ResourceQuota, such as requests.cpu or count/pods, which Volcano
// allows in minResources.
func isDevice(name v1.ResourceName) bool {
	return v1helper.IsExtendedResourceName(name) && !strings.HasPrefix(string(name), "count/")
}

// For divides a total among placeholders of about the driver's size, with one device each, unless that
// would take more than maxPods.
func For(driver *v1.Pod, total v1.ResourceList) []*v1.Pod {
	if len(total) == 0 {
		return nil
	}
	count, own := int64(1), requests(driver)
	tolerations := slices.Clone(driver.Spec.Tolerations)
	for _, name := range slices.Sorted(maps.Keys(total)) {
		amount, unit := total[name], own[name]
		if isDevice(name) {
			tolerations = append(tolerations, tolerationFor(name))
			unit = *resource.NewQuantity(1, resource.DecimalSI)
		}
		if !unit.IsZero() {
			count = max(count, int64(min(amount.AsApproximateFloat64()/unit.AsApproximateFloat64(), maxPods)))
		}
	}

	pods := make([]*v1.Pod, count)
	for i := range count {
		requested := v1.ResourceList{}
		for name, amount := range total {
			if name == v1.ResourceCPU {
				requested[name] = *resource.NewMilliQuantity(piece(amount.MilliValue(), count, i), amount.Format)
			} else {
				requested[name] = *resource.NewQuantity(piece(amount.Value(), count, i), amount.Format)
			}
		}
		pods[i] = &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: driver.Namespace, Name: fmt.Sprint(driver.Name, "-rest-", i), UID: types.UID(fmt.Sprint(uidPrefix, driver.UID, "/", i))},
			Spec: v1.PodSpec{
				SchedulerName: driver.Spec.SchedulerName, Priority: driver.Spec.Priority, Tolerations: tolerations,
				Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requested}}},
			},
		}
	}
	return pods
}

// piece returns the i-th of count nearly equal parts.
func piece(amount, count, i int64) int64 {
	if i < amount%count {
		return amount/count + 1
	}
	return amount / count
}

// ServedOfTotal returns the placeholders that are no longer needed to cover the resources still owed. arrived
// has the real pods by node; placeholders on those nodes are the first to be returned.
func ServedOfTotal(placeholders []*v1.Pod, owed v1.ResourceList, arrived map[string][]*v1.Pod) (served []*v1.Pod) {
	var waiting, displaced []*v1.Pod
	taken := map[string]v1.ResourceList{}
	for node, pods := range arrived {
		taken[node] = v1.ResourceList{}
		for _, pod := range pods {
			taken[node] = quota.Add(taken[node], requests(pod))
		}
	}
	for _, pod := range placeholders {
		if node := pod.Spec.NodeName; len(taken[node]) > 0 {
			displaced, taken[node] = append(displaced, pod), Remainder(taken[node], []*v1.Pod{pod})
		} else {
			waiting = append(waiting, pod)
		}
	}
	for _, pod := range append(waiting, displaced...) {
		if len(owed) == 0 {
			served = append(served, pod)
		}
		owed = Remainder(owed, []*v1.Pod{pod})
	}
	return served
}
