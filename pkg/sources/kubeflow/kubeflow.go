// Package kubeflow reads gangs from Kubeflow's MPIJobs and PyTorchJobs.
package kubeflow

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const launcher, worker = "launcher", "worker"

// job has the fields of both kinds.
type job struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		MPIReplicas     map[string]replicas `json:"mpiReplicaSpecs"`
		PyTorchReplicas map[string]replicas `json:"pytorchReplicaSpecs"`
		RunPolicy       struct {
			Suspend          bool `json:"suspend"`
			SchedulingPolicy struct {
				MinAvailable int32 `json:"minAvailable"`
			} `json:"schedulingPolicy"`
		} `json:"runPolicy"`
		LauncherCreationPolicy string `json:"launcherCreationPolicy"`
		ElasticPolicy          struct {
			MinReplicas *int32 `json:"minReplicas"`
		} `json:"elasticPolicy"`
	} `json:"spec"`
}

type replicas struct {
	Replicas *int32              `json:"replicas"`
	Template sources.PodTemplate `json:"template"`
}

type source struct {
	sources.Custom[job, *job]
	// roleLabel is the label in which pods have their role.
	roleLabel string
}

// NewMPIJob is a sources.Factory.
func NewMPIJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	kind := schema.GroupVersionKind{Group: "kubeflow.org", Version: "v2beta1", Kind: "MPIJob"}
	return source{sources.NewCustom[job](ctx, env, kind, "mpijobs"), "training.kubeflow.org/job-role"}, nil
}

// NewPyTorchJob is a sources.Factory.
func NewPyTorchJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	kind := schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
	return source{sources.NewCustom[job](ctx, env, kind, "pytorchjobs"), "training.kubeflow.org/replica-type"}, nil
}

func (j *job) launcherComesLater() bool {
	return j.Spec.LauncherCreationPolicy == "WaitForWorkersReady"
}

func (j *job) later() string {
	if !j.launcherComesLater() {
		return ""
	}
	return "under WaitForWorkersReady the launcher is made only once the workers are ready"
}

func (j *job) roles() []sources.Role {
	specs := j.Spec.MPIReplicas
	if specs == nil {
		specs = j.Spec.PyTorchReplicas
	}
	var roles []sources.Role
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		size := max(ptr.Deref(specs[name].Replicas, 1), 0)
		role := sources.Role{Name: strings.ToLower(name), Min: int(size), Size: int(size)}
		if role.Name == worker {
			role.Min = int(min(max(ptr.Deref(j.Spec.ElasticPolicy.MinReplicas, size), 0), size))
		}
		if role.Name != launcher || !j.launcherComesLater() {
			roles = append(roles, role)
		}
	}
	return roles
}

// Validate implements watch.Validator.
func (j *job) Validate() error {
	return sources.CheckRoles(j.roles(), func(role sources.Role) string { return role.Name })
}

func (j *job) Describe() sources.Owner {
	size := 0
	for _, role := range j.roles() {
		if role.Name != launcher { // That one is the pod of a Job.
			size += role.Size
		}
	}
	return sources.Owner{Headcount: gang.Replicas{Full: size, Now: size, Staged: j.later()}, Suspended: j.Spec.RunPolicy.Suspend}
}

func (s source) Declare(q *sources.Query) sources.Answer {
	owner, j := sources.OwnerOf[*job](q)
	if owner == nil || !sources.Is(owner.Ref, s.Kind) {
		return sources.Pass()
	}
	role := strings.ToLower(q.Pod.Labels[s.roleLabel])
	if role == launcher && j.launcherComesLater() {
		return sources.Outside()
	}
	return q.Infer(sources.Stage{
		Gang: gang.ID{Ref: owner.Ref}, Roles: j.roles(), Role: role, Later: j.later(),
		MinAvailable: int(j.Spec.RunPolicy.SchedulingPolicy.MinAvailable), Finite: true, Inseparable: j.Spec.ElasticPolicy.MinReplicas == nil,
	})
}
