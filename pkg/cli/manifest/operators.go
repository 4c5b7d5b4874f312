package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// customSpec is the spec of a custom resource. It creates the objects that its operator would.
type customSpec interface {
	createChildren(e *expander, owner *unstructured.Unstructured) error
}

func (e *expander) createCustom(u *unstructured.Unstructured) error {
	e.setServerFields(u)
	e.Objects = append(e.Objects, u)
	var resource struct {
		Spec customSpec `json:"spec"`
	}
	switch u.GroupVersionKind().GroupKind().String() {
	case "JobSet.jobset.x-k8s.io":
		resource.Spec = &jobSet{}
	case "LeaderWorkerSet.leaderworkerset.x-k8s.io":
		resource.Spec = &leaderWorkerSet{}
	case "MPIJob.kubeflow.org", "PyTorchJob.kubeflow.org":
		resource.Spec = &kubeflowJob{}
	case "RayCluster.ray.io":
		resource.Spec = &rayCluster{}
	case "RayJob.ray.io":
		return e.createRayJobCluster(u)
	case "TrainJob.trainer.kubeflow.org", "SparkApplication.sparkoperator.k8s.io":
		return errUnknownPods
	default:
		if u.GetKind() != "PodGroup" {
			e.notef("%s is left out: if it makes pods, they are not known", mention(u))
		}
		return nil
	}
	// The types here have only some of the fields.
	if _, err := decode(u, &resource); err != nil || resource.Spec == nil {
		return cmp.Or(err, errors.New("has no spec"))
	}
	return resource.Spec.createChildren(e, u)
}

// refuseExclusive is for an annotation under which a webhook gives pods affinities of its own.
func refuseExclusive(annotations map[string]string, key string) error {
	if _, exclusive := annotations[key]; exclusive {
		return fmt.Errorf("under %s, %w", key, errUnknownPods)
	}
	return nil
}

type jobSet struct {
	StartupPolicy struct {
		Order string `json:"startupPolicyOrder"`
	} `json:"startupPolicy"`
	ReplicatedJobs []struct {
		Name      string                  `json:"name"`
		Replicas  *int                    `json:"replicas"`
		DependsOn []struct{}              `json:"dependsOn"`
		Template  batchv1.JobTemplateSpec `json:"template"`
	} `json:"replicatedJobs"`
}

func (s *jobSet) createChildren(e *expander, owner *unstructured.Unstructured) error {
	const prefix, exclusive = "jobset.sigs.k8s.io/", "alpha.jobset.sigs.k8s.io/exclusive-topology"
	for n, replicated := range s.ReplicatedJobs {
		if len(replicated.DependsOn) > 0 || n > 0 && s.StartupPolicy.Order == "InOrder" {
			e.notef("%s makes %q later, so that is left out", mention(owner), replicated.Name)
			continue
		}
		if err := cmp.Or(refuseExclusive(owner.GetAnnotations(), exclusive), refuseExclusive(replicated.Template.Annotations, exclusive)); err != nil {
			return err
		}
		for i := range min(ptr.Deref(replicated.Replicas, 1), gang.MaxMinimum+1) {
			name := fmt.Sprintf("%s-%s-%d", owner.GetName(), replicated.Name, i)
			job := &batchv1.Job{ObjectMeta: childOf(owner, name, replicated.Template.ObjectMeta), Spec: *replicated.Template.Spec.DeepCopy()}
			job.Spec.CompletionMode = cmp.Or(job.Spec.CompletionMode, new(batchv1.IndexedCompletion))
			for key, value := range map[string]string{"jobset-name": owner.GetName(), "replicatedjob-name": replicated.Name, "job-index": strconv.Itoa(i)} {
				metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, prefix+key, value)
			}
			if err := e.create(job); err != nil {
				return err
			}
		}
	}
	return nil
}

type leaderWorkerSet struct {
	Replicas *int `json:"replicas"`
	Group    struct {
		Size   *int                `json:"size"`
		Leader *v1.PodTemplateSpec `json:"leaderTemplate"`
		Worker v1.PodTemplateSpec  `json:"workerTemplate"`
	} `json:"leaderWorkerTemplate"`
}

// createChildren leaves out the StatefulSets in between, which do not affect the gang.
func (s *leaderWorkerSet) createChildren(e *expander, owner *unstructured.Unstructured) error {
	const prefix = "leaderworkerset.sigs.k8s.io/"
	if err := refuseExclusive(owner.GetAnnotations(), prefix+"exclusive-topology"); err != nil {
		return err
	}
	size := ptr.Deref(s.Group.Size, 1)
	for group := range ptr.Deref(s.Replicas, 1) {
		name := fmt.Sprintf("%s-%d", owner.GetName(), group)
		leader := func(index int, pod *v1.Pod) {
			pod.Name = fmt.Sprintf("%s-%d", name, index)
			pod.Annotations[prefix+"size"] = strconv.Itoa(size)
			pod.Labels[prefix+"name"] = owner.GetName()
			pod.Labels[prefix+"group-index"] = strconv.Itoa(group)
			pod.Labels[prefix+"worker-index"] = strconv.Itoa(index)
		}
		worker := func(i int, pod *v1.Pod) { leader(i+1, pod) }
		if err := e.makePods(owner, name, 1, cmp.Or(s.Group.Leader, &s.Group.Worker), leader); err != nil {
			return err
		}
		if err := e.makePods(owner, name, size-1, &s.Group.Worker, worker); err != nil {
			return err
		}
	}
	return nil
}

type kubeflowJob struct {
	MPI     map[string]kubeflowReplicas `json:"mpiReplicaSpecs"`
	PyTorch map[string]kubeflowReplicas `json:"pytorchReplicaSpecs"`
}

type kubeflowReplicas struct {
	Replicas *int               `json:"replicas"`
	Template v1.PodTemplateSpec `json:"template"`
}

func (j *kubeflowJob) createChildren(e *expander, owner *unstructured.Unstructured) error {
	specs, roleLabel := j.PyTorch, "training.kubeflow.org/replica-type"
	if j.MPI != nil {
		specs, roleLabel = j.MPI, "training.kubeflow.org/job-role"
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec, role := specs[name], strings.ToLower(name)
		if err := e.makePods(owner, owner.GetName()+"-"+role, ptr.Deref(spec.Replicas, 1), &spec.Template, func(_ int, pod *v1.Pod) {
			pod.Labels[roleLabel], pod.Labels["training.kubeflow.org/job-name"] = role, owner.GetName()
		}); err != nil {
			return err
		}
	}
	return nil
}

type rayCluster struct {
	Head struct {
		Template v1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Groups []struct {
		Name     string             `json:"groupName"`
		Suspend  bool               `json:"suspend"`
		Replicas int                `json:"replicas"`
		Min      int                `json:"minReplicas"`
		Max      *int               `json:"maxReplicas"`
		Hosts    *int               `json:"numOfHosts"`
		Template v1.PodTemplateSpec `json:"template"`
	} `json:"workerGroupSpecs"`
}

func (c *rayCluster) createChildren(e *expander, owner *unstructured.Unstructured) error {
	makeGroup := func(name string, count int, template *v1.PodTemplateSpec) error {
		return e.makePods(owner, owner.GetName()+"-"+name, count, template, func(_ int, pod *v1.Pod) {
			pod.Labels["ray.io/group"], pod.Labels["ray.io/cluster"] = name, owner.GetName()
		})
	}
	err := makeGroup("headgroup", 1, &c.Head.Template)
	groups, _, _ := unstructured.NestedFieldNoCopy(owner.Object, "spec", "workerGroupSpecs")
	for i, g := range c.Groups {
		hosts := ptr.Deref(g.Hosts, 1)
		if fields, ok := groups.([]any)[i].(map[string]any); ok {
			fields["numOfHosts"] = int64(hosts) // The CRD's default, on which the count relies.
		}
		if !g.Suspend {
			err = cmp.Or(err, makeGroup(g.Name, hosts*max(g.Min, min(g.Replicas, ptr.Deref(g.Max, math.MaxInt32))), &g.Template))
		}
	}
	return err
}

func (e *expander) createRayJobCluster(job *unstructured.Unstructured) error {
	spec, found, err := unstructured.NestedMap(job.Object, "spec", "rayClusterSpec")
	if err != nil || !found {
		return cmp.Or(err, errUnknownPods)
	}
	cluster := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	cluster.SetGroupVersionKind(job.GroupVersionKind().GroupVersion().WithKind("RayCluster"))
	cluster.SetNamespace(job.GetNamespace())
	cluster.SetName(job.GetName())
	cluster.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())})
	return e.createCustom(cluster)
}
