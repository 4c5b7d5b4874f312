package placeholder

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxAmount still fits an int64 in thousandths, in which the scheduler counts CPUs.
var maxAmount = resource.MustParse("1P")

// specOf returns what decides where a pod of a template can run, with what the API server would add to it.
// Volumes and device claims are left out: they do not exist yet. It returns false if no such pod would be valid.
func specOf(template *v1.PodTemplateSpec, driver *v1.Pod) (v1.PodSpec, bool) {
	t := &template.Spec
	spec := v1.PodSpec{
		SchedulerName: t.SchedulerName, Priority: driver.Spec.Priority,
		NodeSelector: t.NodeSelector, Affinity: t.Affinity, TopologySpreadConstraints: t.TopologySpreadConstraints,
		Tolerations: slices.Clone(t.Tolerations), HostNetwork: t.HostNetwork, ResourceClaims: t.ResourceClaims,
		InitContainers: containersOf(t.InitContainers, t.HostNetwork), Containers: containersOf(t.Containers, t.HostNetwork),
	}
	if t.Resources != nil {
		spec.Resources = &v1.ResourceRequirements{Requests: requestsOf(*t.Resources)}
	}
	asked := requests(&v1.Pod{Spec: spec})
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if amount := asked[name]; amount.Sign() < 0 || amount.Cmp(maxAmount) > 0 {
			return spec, false
		}
		if isDevice(name) {
			spec.Tolerations = append(spec.Tolerations, tolerationFor(name))
		}
	}
	return spec, true
}

// tolerationFor returns what admission gives to pods that ask for a device.
func tolerationFor(device v1.ResourceName) v1.Toleration {
	return v1.Toleration{Key: string(device), Operator: v1.TolerationOpExists}
}

func containersOf(containers []v1.Container, hostNetwork bool) (reduced []v1.Container) {
	for _, c := range containers {
		ports := slices.Clone(c.Ports)
		for i := range ports {
			if hostNetwork && ports[i].HostPort == 0 {
				ports[i].HostPort = ports[i].ContainerPort
			}
		}
		reduced = append(reduced, v1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Ports: ports, Resources: v1.ResourceRequirements{Requests: requestsOf(c.Resources)}})
	}
	return reduced
}

// requestsOf takes a limit for the request where there is none, as is usual for GPUs.
func requestsOf(r v1.ResourceRequirements) v1.ResourceList {
	list := v1.ResourceList{}
	maps.Copy(list, r.Limits)
	maps.Copy(list, r.Requests)
	return list
}

// OnNode returns a placeholder for the one pod that an owner makes from a template for a node, or nil if that would not be valid.
// It takes the pod's room and its ports, and is subject to none of its rules.
func OnNode(owner metav1.ObjectMeta, template *v1.PodTemplateSpec, node string) *v1.Pod {
	spec, ok := specOf(template, &v1.Pod{})
	if !ok {
		return nil
	}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name + "-" + node, UID: types.UID(fmt.Sprint(uidPrefix, owner.UID, "/", node))},
		Spec:       v1.PodSpec{NodeName: node, InitContainers: spec.InitContainers, Containers: spec.Containers, Resources: spec.Resources},
	}
}
