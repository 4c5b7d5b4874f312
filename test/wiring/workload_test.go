package wiring

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const (
	namespace     = "default"
	workloadLabel = "workload"
	graceSeconds  = 30
)

// workload is a gang, a group or a single pod: a template, and what the sources would say of its pods.
type workload struct {
	name       string
	template   v1.Pod
	resolution sources.Resolution
	// made is how many members have been created.
	made int
}

func newWorkload(c *command) workload {
	w := workload{name: c.name(), resolution: sources.Resolution{Ours: true}}
	w.resolution.Lifespan.Runtime = c.duration(c.text("runtime"))
	w.template = v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{workloadLabel: w.name}},
		Spec: v1.PodSpec{
			SchedulerName:                 v1.DefaultSchedulerName,
			Priority:                      new(int32(c.number("priority", 0))),
			RestartPolicy:                 v1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(graceSeconds)),
			Containers:                    []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpus(c.number("cpu", 1))}}},
		},
		Status: v1.PodStatus{Phase: v1.PodPending},
	}
	if c.text("preempts") == "never" {
		w.template.Spec.PreemptionPolicy = new(v1.PreemptNever)
	}
	if c.text("restart") == "always" {
		w.template.Spec.RestartPolicy = v1.RestartPolicyAlways
	}
	if kind := c.text("owner"); kind != "" {
		w.template.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: w.name, UID: uid(kind + "/" + w.name), Controller: new(true)}}
		w.resolution.Declaration.Tenure.Known = true
	}
	return w
}

// declare makes the pods members of a gang, and returns the declaration for its terms to be filled in.
func (w *workload) declare(name string) *gang.Declaration {
	w.resolution.Member = true
	w.resolution.Dependencies = []watch.Key{watch.KeyOf(v1.Resource("gangs"), namespace, name)}
	w.resolution.Declaration.Gang = gangID(name)
	return &w.resolution.Declaration
}

// newPod returns a pending pod, or with a node a running one.
func (w *workload) newPod(name, node string) *v1.Pod {
	pod := w.template.DeepCopy()
	pod.Name, pod.UID, pod.CreationTimestamp = name, uid(name), apiNow()
	if node != "" {
		startOn(pod, node)
	}
	return pod
}

func (h *harness) workload(c *command) workload {
	w, found := h.workloads.Load(c.name())
	if !found {
		c.fatalf("there is no workload %s", c.name())
	}
	return w.(workload)
}

func (h *harness) resolve(pod *v1.Pod) sources.Resolution {
	if w, found := h.workloads.Load(pod.Labels[workloadLabel]); found {
		return w.(workload).resolution
	}
	return sources.Resolution{Ours: true}
}

func gangID(name string) gang.ID { return gang.ID{Ref: gang.Ref{Namespace: namespace, Name: name}} }

func uid(name string) types.UID { return types.UID("uid-" + name) }

func cpus(n int) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// apiNow is in whole seconds, like all times in the API.
func apiNow() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }
