package main

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

const (
	namespace = "bench"
	// appLabel is for rules between pods to select. It means nothing to a scheduler.
	appLabel  = "app"
	poolLabel = "pool"
	mainPool  = "main"
	sparePool = "spare"

	// Muster takes rackLabel for a level of the network.
	rackLabel    = "network.topology.nvidia.com/leaf"
	nodesPerRack = 20
	zones        = 10

	gpu         = corev1.ResourceName("nvidia.com/gpu")
	gpuDriver   = "gpu.nvidia.com"
	gpusPerNode = 8

	fillerPrefix = "filler"
	// fillersPerApp is how many fillers share a value of appLabel.
	fillersPerApp = 10
)

var nodeResources = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("64"),
	corev1.ResourceMemory: resource.MustParse("512Gi"),
	gpu:                   *resource.NewQuantity(gpusPerNode, resource.DecimalSI),
}

// objects are part or all of a cluster's content.
type objects struct {
	nodes  []*corev1.Node
	slices []*resourcev1.ResourceSlice
	groups []*scheduling.PodGroup
	pods   []*corev1.Pod
}

// objects returns what exists before the scheduler starts.
func (l load) objects(schedulerName string) objects {
	var o objects
	o.addMainPool(l)
	if l.hasSparePool() {
		for i := range spareNodes {
			o.addNode(sparePool, i, nodeResources)
		}
	}
	filler := podTemplate{schedulerName: schedulerName, shape: l.FillerShape}
	for i := range l.Fillers {
		pod := filler.pod(fillerName(i), numbered(fillerPrefix, i/fillersPerApp))
		pod.Spec.NodeName = o.nodes[i%l.Nodes].Name
		o.pods = append(o.pods, pod)
	}
	template := l.template(schedulerName)
	if l.Gangs == 0 {
		for i := range l.Size {
			o.pods = append(o.pods, template.pod(numbered("plain", i), "plain"))
		}
	}
	for i := range l.Gangs {
		template.gang = i
		o.addGang(numbered("gang", i), l.Size, template)
	}
	return o
}

func (l load) hasSparePool() bool { return l.Kind == backlog || l.Kind == stall }

func (l load) template(schedulerName string) podTemplate {
	t := podTemplate{schedulerName: schedulerName, shape: l.Shape, rule: l.Rule}
	if l.hasSparePool() {
		t.pool = mainPool
	}
	if l.preempts() {
		t.priorityClass = highPriority
	}
	return t
}

func (o *objects) addMainPool(l load) {
	resources := maps.Clone(nodeResources)
	if l.Shape == allDevices {
		delete(resources, gpu)
	}
	for i := range l.Nodes {
		node := o.addNode(mainPool, i, resources)
		if l.Racks {
			rack := i / nodesPerRack
			node.Labels[rackLabel], node.Labels[corev1.LabelTopologyZone] = numbered("rack", rack), numbered("zone", rack%zones)
		}
		if l.Shape == allDevices {
			o.slices = append(o.slices, cluster.ResourceSlice(gpuDriver, node.Name, gpusPerNode))
		}
	}
}

func (o *objects) addNode(pool string, i int, resources corev1.ResourceList) *corev1.Node {
	node := cluster.Node(numbered(pool, i), resources)
	node.Labels[poolLabel] = pool
	o.nodes = append(o.nodes, node)
	return node
}

func (o *objects) addGang(name string, size int, template podTemplate) {
	o.groups = append(o.groups, &scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
		Spec: scheduling.PodGroupSpec{
			SchedulingPolicy:  scheduling.PodGroupSchedulingPolicy{Gang: &scheduling.GangSchedulingPolicy{MinCount: int32(size)}},
			PriorityClassName: template.priorityClass,
		},
	})
	for i := range size {
		o.pods = append(o.pods, template.member(name, i, size))
	}
}

func fillerName(i int) string { return numbered(fillerPrefix, i) }

func numbered(prefix string, i int) string { return fmt.Sprintf("%s-%05d", prefix, i) }

// gangOf returns the name of a pod's PodGroup, or "" for a plain pod.
func gangOf(pod *corev1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ""
}
