package simcluster

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// GPU is the one resource.
const GPU v1.ResourceName = "nvidia.com/gpu"

// Workload makes pods. They are named after it, and numbered from 0.
type Workload struct {
	Namespace, Name string
	// GPUs is what each pod asks for. Rest, unless zero, is what the last pod of its minimum asks for instead.
	GPUs, Rest int64
	Priority   int32
	// Min is the minimum of its gang. If it is zero, its pods have no gang.
	Min int
	// Parent, unless empty, makes it one group of a composite gang, which needs MinGroups.
	Parent    string
	MinGroups int
	// TotalGPUs, unless zero, makes its first pod a driver, and is what the gang will need in all.
	TotalGPUs int64
	// Next, unless nil, is a gang that is made Delay after this one has started, and must run beside it.
	Next  *Workload
	Delay time.Duration
	// Inseparable is set if its user has declared that its members are only of use together.
	Inseparable bool
	// InOneRack and InOneZone are required topologies. They become preferences after TopologyWait, unless that is zero.
	InOneRack, InOneZone bool
	TopologyWait         time.Duration

	// Runtime is how long each pod runs, and Declared what it says of that. Zero is for ever, or nothing.
	Runtime, Declared time.Duration
	// Grace is how long a pod takes to terminate.
	Grace time.Duration
	// Controlled is set if a controller replaces each pod that is deleted.
	Controlled bool
	// Foreign is set if its pods belong to another scheduler.
	Foreign bool

	containers []v1.Container
	made       int
	isNext     bool
}

// Gang returns the ID of its gang, if it has one.
func (w *Workload) Gang() gang.ID {
	return gang.ID{Ref: gang.Ref{Namespace: w.Namespace, Name: cmp.Or(w.Parent, w.Name)}}
}

// Lifespan returns what its pods say of their end.
func (w *Workload) Lifespan() gang.Lifespan { return gang.Lifespan{Runtime: w.Declared} }

func (w *Workload) resolution() sources.Resolution {
	r := sources.Resolution{Member: w.Min > 0, Ours: !w.Foreign, Lifespan: w.Lifespan()}
	d := &r.Declaration
	d.Gang, d.Min = w.Gang(), gang.Minimum(w.Min)
	if w.isNext {
		d.Set = w.Name
	}
	d.DeclareInseparable(w.Inseparable)
	if w.InOneRack {
		d.Topology.Required, d.TopologyWait = "rack", w.TopologyWait
	}
	if w.InOneZone {
		d.Topology.Required, d.TopologyWait = v1.LabelTopologyZone, w.TopologyWait
	}
	if w.Parent != "" {
		d.Min, d.MinParts, d.Parts = gang.Unstated, w.MinGroups, []gang.Part{{Kind: "PodGroup", Name: w.Name, Min: gang.Minimum(w.Min)}}
	}
	if w.TotalGPUs > 0 {
		d.Room = gpus(w.TotalGPUs)
	}
	if next := w.Next; next != nil {
		d.Expected = []gang.Expected{{Gang: next.Gang(), Set: next.Name, Count: next.Min, Template: &v1.PodTemplateSpec{Spec: v1.PodSpec{Containers: containers(next.GPUs)}}}}
	}
	return r
}

func containers(asked int64) []v1.Container {
	return []v1.Container{{Resources: v1.ResourceRequirements{Requests: gpus(asked)}}}
}

func (w *Workload) newPod(now time.Time) *v1.Pod {
	name := fmt.Sprint(w.Name, "-", w.made)
	if w.made++; w.containers == nil {
		w.containers = containers(w.GPUs)
	}
	asked := w.containers
	if w.made == w.Min && w.Rest > 0 {
		asked = containers(w.Rest)
	}
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(now.Truncate(time.Second))},
		Spec: v1.PodSpec{
			Priority: &w.Priority, TerminationGracePeriodSeconds: new(int64(w.Grace.Seconds())),
			Containers: asked,
		},
	}
	if w.Controlled {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Workload", Name: w.Name, UID: types.UID(w.Name), Controller: new(true)}}
	}
	return pod
}

func gpus(n int64) v1.ResourceList {
	return v1.ResourceList{GPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// GPUsOf returns what a pod asks for.
func GPUsOf(pod *v1.Pod) int64 {
	asked := pod.Spec.Containers[0].Resources.Requests[GPU]
	return asked.Value()
}
