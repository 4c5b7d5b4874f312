package main

import (
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The PriorityClasses of gangs that preempt, and of the pods that must not wait for them.
const highPriority, urgentPriority = "high", "urgent"

// claimName is that of a pod's entry for its GPUs, and of the ResourceClaimTemplate.
const claimName = "gpus"

type podTemplate struct {
	schedulerName string
	shape         shape
	rule          rule
	pool          string // Empty for any node.
	priorityClass string
	// gang is the number of the gang, by which varied shapes differ.
	gang int
}

func (t podTemplate) pod(name, app string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{appLabel: app}},
		Spec: corev1.PodSpec{
			SchedulerName:     t.schedulerName,
			PriorityClassName: t.priorityClass,
			Containers:        []corev1.Container{{Name: "main", Image: "busybox", Resources: t.resources()}},
			// No kubelet would end a victim.
			TerminationGracePeriodSeconds: new(int64(0)),
		},
	}
	if t.pool != "" {
		pod.Spec.NodeSelector = map[string]string{poolLabel: t.pool}
	}
	switch t.shape {
	case allDevices:
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: claimName, ResourceClaimTemplateName: new(claimName)}}
	case apart:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{termFor(app, corev1.LabelHostname)},
		}}
	}
	return pod
}

// member returns a pod that differs from its siblings as those of an Indexed Job do.
func (t podTemplate) member(gang string, index, size int) *corev1.Pod {
	pod := t.pod(numbered(gang, index), gang)
	pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
	pod.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)}
	spec := &pod.Spec
	spec.SchedulingGroup, spec.Hostname = &corev1.PodSchedulingGroup{PodGroupName: &gang}, pod.Name

	inRack := termFor(gang, rackLabel)
	switch t.rule {
	case spreadOverZones:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: inRack.LabelSelector,
		}}
	case requireOwnRack:
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{inRack}}}
	case preferOwnRack:
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: inRack}},
		}}
	case selectHost:
		spec.NodeSelector = map[string]string{corev1.LabelHostname: numbered(mainPool, t.gang*size+index)}
	}
	return pod
}

func termFor(app, topologyKey string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}, TopologyKey: topologyKey}
}

func (t podTemplate) resources() corev1.ResourceRequirements {
	switch t.shape {
	case wholeNode:
		return corev1.ResourceRequirements{Requests: nodeResources, Limits: nodeResources}
	case oneGPU:
		return withGPUs(1, 0)
	case allGPUs:
		return withGPUs(gpusPerNode, 0)
	case someGPUsVaried:
		return withGPUs(1+t.gang%4, t.gang)
	case allGPUsVaried:
		return withGPUs(gpusPerNode, t.gang)
	case allDevices:
		r := withGPUs(gpusPerNode, 0)
		delete(r.Requests, gpu)
		r.Limits, r.Claims = nil, []corev1.ResourceClaim{{Name: claimName}}
		return r
	}
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("100m"),
		corev1.ResourceMemory: resource.MustParse("128Mi"),
	}}
}

// withGPUs asks for 7 CPUs and 56 GiB with each GPU, and for some more memory.
func withGPUs(gpus, extraMiB int) corev1.ResourceRequirements {
	quantity := func(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.BinarySI) }
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{gpu: quantity(gpus), corev1.ResourceCPU: quantity(7 * gpus), corev1.ResourceMemory: quantity(gpus*56<<30 + extraMiB<<20)},
		Limits:   corev1.ResourceList{gpu: quantity(gpus)},
	}
}
