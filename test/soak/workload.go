package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/test/promise"
)

const workloadLabel = "workload"

var (
	pods          = v1.SchemeGroupVersion.WithResource("pods")
	jobs          = batchv1.SchemeGroupVersion.WithResource("jobs")
	statefulSets  = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	deployments   = appsv1.SchemeGroupVersion.WithResource("deployments")
	nativeGroups  = schedulingv1beta1.SchemeGroupVersion.WithResource("podgroups")
	xGroups       = schema.GroupVersionResource{Group: "scheduling.x-k8s.io", Version: "v1alpha1", Resource: "podgroups"}
	volcanoGroups = schema.GroupVersionResource{Group: "scheduling.volcano.sh", Version: "v1beta1", Resource: "podgroups"}
)

// workload is the objects of one gang, which all have its name or a label with it.
type workload struct {
	promise.Gang
	namespace string
	size      int32
	template  v1.PodTemplateSpec
	objects   []object
	// group is the resource of its PodGroup, if it has one.
	group schema.GroupVersionResource
}

type object struct {
	resource schema.GroupVersionResource
	body     runtime.Object
}

// kinds are the ways to declare a workload.
var kinds = map[string]func(*workload, *rand.Rand){
	"plain": func(w *workload, rng *rand.Rand) {
		w.Gang, w.size = promise.Gang{Name: w.Name, Min: 1}, 1
		delete(w.template.Labels, "muster.dev/required-topology")
		delete(w.template.Labels, "muster.dev/disruption")
		w.barePods(rng)
	},
	"foreign": func(w *workload, _ *rand.Rand) {
		w.size, w.template.Spec.SchedulerName, w.template.Spec.PriorityClassName = 2, v1.DefaultSchedulerName, "low-nonpreempting"
		w.template.Labels = w.selector().MatchLabels
		w.deployment()
	},
	"labelled": func(w *workload, rng *rand.Rand) {
		w.template.Labels["muster.dev/gang"], w.template.Labels["muster.dev/min-count"] = w.Name, strconv.Itoa(w.Min)
		w.barePods(rng)
	},
	"job": func(w *workload, _ *rand.Rand) { w.job() },
	"set": func(w *workload, _ *rand.Rand) { w.statefulSet() },
	"elastic": func(w *workload, _ *rand.Rand) {
		w.size += 2
		w.template.Labels["muster.dev/min-count"] = strconv.Itoa(w.Min)
		w.deployment()
	},
	"native": func(w *workload, _ *rand.Rand) {
		// A group has a priority of its own, which its pods must share.
		w.template.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: &w.Name}
		w.podGroup(nativeGroups, map[string]any{
			"priorityClassName": w.template.Spec.PriorityClassName, "schedulingPolicy": map[string]any{"gang": map[string]any{"minCount": int64(w.Min)}},
		})
		w.job()
	},
	"coscheduled": func(w *workload, _ *rand.Rand) {
		w.template.Labels["scheduling.x-k8s.io/pod-group"] = w.Name
		w.podGroup(xGroups, map[string]any{"minMember": int64(w.Min)})
		w.statefulSet()
	},
	"volcano": func(w *workload, _ *rand.Rand) {
		w.template.Annotations["scheduling.k8s.io/group-name"] = w.Name
		w.podGroup(volcanoGroups, map[string]any{"minMember": int64(w.Min)})
		w.job()
	},
}

func newWorkload(kind string, serial int, namespace string, rng *rand.Rand) *workload {
	size := 2 + rng.IntN(7)
	w := &workload{Gang: promise.Gang{Name: fmt.Sprintf("%s-%d", kind, serial), Min: size}, namespace: namespace, size: int32(size)}
	w.template = v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: w.selector().MatchLabels, Annotations: map[string]string{}},
		Spec: v1.PodSpec{
			SchedulerName: "muster", RestartPolicy: v1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(2)),
			PriorityClassName: pick(rng, []string{"low", "low", "middle", "middle", "middle", "high", "high-nonpreempting"}),
			Containers:        []v1.Container{{Name: "main", Image: "busybox", Resources: v1.ResourceRequirements{Requests: someCPUs(rng)}}},
		},
	}
	if rng.IntN(4) == 0 {
		w.Topology, w.template.Labels["muster.dev/required-topology"] = rackLabel, rackLabel
	}
	if rng.IntN(3) == 0 {
		w.Inseparable, w.template.Labels["muster.dev/disruption"] = true, "all"
	}
	// No pod ends when it has said that it would, so backfill overstays.
	if rng.IntN(2) == 0 {
		w.template.Annotations["muster.dev/expected-runtime"] = pick(rng, []string{"1s", "3s", "1h"})
	}
	// Two schedulers may give away the same device, so kube-scheduler's pods get none.
	if rng.IntN(2) == 0 && kind != "foreign" {
		w.askForDevices(rng)
	}
	kinds[kind](w, rng)
	return w
}

func someCPUs(rng *rand.Rand) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(1+rng.Int64N(4), resource.DecimalSI)}
}

func (w *workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: w.Name}}
}

func (w *workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: w.Name, Labels: w.selector().MatchLabels}
}

// marked returns the template for pods that the checker knows.
func (w *workload) marked(controlled bool, restart v1.RestartPolicy) v1.PodTemplateSpec {
	template := *w.template.DeepCopy()
	w.Controlled, template.Spec.RestartPolicy = controlled, restart
	if template.Spec.SchedulerName != v1.DefaultSchedulerName {
		w.Mark(&template.ObjectMeta)
	}
	return template
}

func (w *workload) add(resource schema.GroupVersionResource, kind string, body runtime.Object) {
	body.GetObjectKind().SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	w.objects = append(w.objects, object{resource, body})
}

// barePods differ in size.
func (w *workload) barePods(rng *rand.Rand) {
	for i := range w.size {
		template := w.marked(false, v1.RestartPolicyNever)
		template.Name, template.Spec.Containers[0].Resources.Requests = fmt.Sprintf("%s-%d", w.Name, i), someCPUs(rng)
		w.add(pods, "Pod", &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	}
}

func (w *workload) job() {
	w.add(jobs, "Job", &batchv1.Job{ObjectMeta: w.meta(), Spec: batchv1.JobSpec{
		Parallelism: &w.size, Completions: &w.size, CompletionMode: new(batchv1.IndexedCompletion), BackoffLimit: new(int32(math.MaxInt32)),
		Template: w.marked(true, v1.RestartPolicyNever),
	}})
}

func (w *workload) statefulSet() {
	w.add(statefulSets, "StatefulSet", &appsv1.StatefulSet{ObjectMeta: w.meta(), Spec: appsv1.StatefulSetSpec{
		Replicas: &w.size, Selector: w.selector(), PodManagementPolicy: appsv1.ParallelPodManagement, Template: w.marked(true, v1.RestartPolicyAlways),
	}})
}

func (w *workload) deployment() {
	w.add(deployments, "Deployment", &appsv1.Deployment{ObjectMeta: w.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: &w.size, Selector: w.selector(), Template: w.marked(true, v1.RestartPolicyAlways),
	}})
}

func (w *workload) podGroup(resource schema.GroupVersionResource, spec map[string]any) {
	group := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	group.SetName(w.Name)
	group.SetLabels(w.selector().MatchLabels)
	w.group = resource
	w.add(resource, "PodGroup", group)
}
