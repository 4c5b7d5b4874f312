package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

const (
	namespace = "bench"
	// appLabel is for anti-affinity to select. It means nothing to a scheduler.
	appLabel  = "app"
	poolLabel = "pool"
	mainPool  = "main"
	sparePool = "spare"

	gpu corev1.ResourceName = "nvidia.com/gpu"
)

var (
	nodeResources = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("64"),
		corev1.ResourceMemory: resource.MustParse("512Gi"),
		gpu:                   resource.MustParse("8"),
	}
	smallResources = corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("100m"),
		corev1.ResourceMemory: resource.MustParse("128Mi"),
	}}
	wholeNodeResources = corev1.ResourceRequirements{Requests: nodeResources, Limits: nodeResources}
)

// objects are part or all of a cluster's content.
type objects struct {
	nodes  []*corev1.Node
	groups []*scheduling.PodGroup
	pods   []*corev1.Pod
}

// objects returns what exists before the scheduler starts.
func (l load) objects(schedulerName string) objects {
	var o objects
	o.addNodes(mainPool, l.Nodes)
	template := podTemplate{schedulerName: schedulerName, shape: l.Shape}
	if l.Kind == backlog {
		o.addNodes(sparePool, spareNodes)
		template.pool = mainPool
		for i := range l.Nodes {
			filler := template.pod(fillerName(i), "filler")
			filler.Spec.NodeName = o.nodes[i].Name
			o.pods = append(o.pods, filler)
		}
	}
	if l.Gangs == 0 {
		for i := range l.Size {
			o.pods = append(o.pods, template.pod(numbered("plain", i), "plain"))
		}
	}
	for i := range l.Gangs {
		o.addGang(numbered("gang", i), l.Size, template)
	}
	return o
}

func (o *objects) addNodes(pool string, n int) {
	for i := range n {
		node := cluster.Node(numbered(pool, i), nodeResources)
		node.Labels[poolLabel] = pool
		o.nodes = append(o.nodes, node)
	}
}

func (o *objects) addGang(name string, size int, template podTemplate) {
	o.groups = append(o.groups, &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
		Spec: scheduling.PodGroupSpec{
			SchedulingPolicy: scheduling.PodGroupSchedulingPolicy{Gang: &scheduling.GangSchedulingPolicy{MinCount: int32(size)}},
		},
	})
	for i := range size {
		pod := template.pod(numbered(name, i), name)
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name}
		o.pods = append(o.pods, pod)
	}
}

type podTemplate struct {
	schedulerName string
	shape         shape
	pool          string // Empty for any node.
}

func (t podTemplate) pod(name, app string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{appLabel: app}},
		Spec: corev1.PodSpec{
			SchedulerName: t.schedulerName,
			Containers:    []corev1.Container{{Name: "main", Image: "busybox", Resources: smallResources}},
		},
	}
	if t.pool != "" {
		pod.Spec.NodeSelector = map[string]string{poolLabel: t.pool}
	}
	switch t.shape {
	case wholeNode:
		pod.Spec.Containers[0].Resources = wholeNodeResources
	case apart:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				TopologyKey:   corev1.LabelHostname,
			}},
		}}
	}
	return pod
}

// fillerName names the pod that fills a node of a backlog.
func fillerName(node int) string { return numbered("filler", node) }

func numbered(prefix string, i int) string { return fmt.Sprintf("%s-%05d", prefix, i) }

// gangOf returns the name of a pod's PodGroup, or "" for a plain pod.
func gangOf(pod *corev1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ""
}
