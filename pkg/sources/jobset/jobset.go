// Package jobset reads gangs from JobSets, and from the TrainJobs that make them.
package jobset

import (
	"cmp"
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	prefix           = "jobset.sigs.k8s.io/"
	replicatedJobKey = prefix + "replicatedjob-name"
	jobIndexKey      = prefix + "job-index"
	attemptKey       = prefix + "restart-attempt"
	exclusiveKey     = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	nodeSelectorKey  = "alpha.jobset.sigs.k8s.io/node-selector"
)

var kind = schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"}

var trainJobKind = schema.GroupVersionKind{Group: "trainer.kubeflow.org", Version: "v1alpha1", Kind: "TrainJob"}

type jobSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend       bool `json:"suspend"`
		StartupPolicy struct {
			Order string `json:"startupPolicyOrder"`
		} `json:"startupPolicy"`
		ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
	} `json:"spec"`
}

type replicatedJob struct {
	Name      string `json:"name"`
	Replicas  *int32 `json:"replicas"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
	Template struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Parallelism           *int32                  `json:"parallelism"`
			Completions           *int32                  `json:"completions"`
			CompletionMode        *batchv1.CompletionMode `json:"completionMode"`
			ActiveDeadlineSeconds *int64                  `json:"activeDeadlineSeconds"`
			Template              sources.PodTemplate     `json:"template"`
		} `json:"spec"`
	} `json:"template"`
}

func (s *jobSet) Describe() sources.Owner { return sources.Owner{Suspended: s.Spec.Suspend} }

// Validate implements watch.Validator.
func (s *jobSet) Validate() error {
	return sources.CheckRoles(s.Spec.ReplicatedJobs, func(job replicatedJob) string { return job.Name })
}

type source struct {
	sources.Custom[jobSet, *jobSet]
}

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	return source{sources.NewCustom[jobSet](ctx, env, kind, "jobsets")}, nil
}

// NewTrainJob is a sources.Factory. A TrainJob's gangs are those of its JobSet.
func NewTrainJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return sources.NewCustom[sources.MetadataOnly](ctx, env, trainJobKind, "trainjobs"), nil
}

func (source) Declare(q *sources.Query) sources.Answer {
	owner, set := sources.OwnerOf[*jobSet](q)
	if owner == nil {
		return sources.Pass()
	}
	jobs := set.Spec.ReplicatedJobs
	own := slices.IndexFunc(jobs, func(j replicatedJob) bool { return j.Name == q.Pod.Labels[replicatedJobKey] })
	if own < 0 {
		return sources.Pass()
	}
	if owner.Above != nil && sources.Is(owner.Above.Ref, trainJobKind) {
		owner = owner.Above
	}

	follower := set.leadersFirst(&jobs[own]) && q.Pod.Annotations[batchv1.JobCompletionIndexAnnotation] != "0"
	stage := sources.Stage{Gang: gang.ID{Ref: owner.Ref}, Role: jobs[own].Name, Finite: true, Inseparable: true}
	stageKey := set.stageKey(&jobs[own])
	for i := range jobs {
		job := &jobs[i]
		if set.stageKey(job) != stageKey {
			stage.Later = "the JobSet makes its other Jobs at another time"
			continue
		}
		size := ptr.Deref(job.Template.Spec.Parallelism, 1)
		size = min(size, ptr.Deref(job.Template.Spec.Completions, size))
		switch split := set.leadersFirst(job); {
		case follower && split:
			size = max(size, 1) - 1
		case follower:
			continue
		case split:
			size, stage.Later = min(size, 1), "under exclusive-topology a Job's other pods are made only once its first is bound"
		}
		pods := sources.Pods(ptr.Deref(job.Replicas, 1), size)
		stage.Roles = append(stage.Roles, sources.Role{Name: job.Name, Min: pods, Size: pods})
	}
	var parts []string
	if first := slices.IndexFunc(jobs, func(j replicatedJob) bool { return set.stageKey(&j) == stageKey }); first > 0 {
		parts = append(parts, "stage "+jobs[first].Name)
	}
	if follower {
		parts = append(parts, "followers")
	}
	// A restart makes all pods anew, whatever became of the last ones.
	if attempt := q.Pod.Labels[attemptKey]; attempt != "" && attempt != "0" {
		parts = append(parts, "restart "+attempt)
	}
	stage.Gang.Part = strings.Join(parts, ", ")
	return q.Infer(stage)
}

// stageKey is equal for Jobs that the controller makes at the same time.
func (s *jobSet) stageKey(job *replicatedJob) string {
	if s.isInOrder() {
		return job.Name
	}
	var awaited []string
	for _, d := range job.DependsOn {
		awaited = append(awaited, d.Name+" "+d.Status)
	}
	slices.Sort(awaited)
	return strings.Join(awaited, ",")
}

// leadersFirst reports whether a webhook refuses a Job's other pods until its first is bound.
func (s *jobSet) leadersFirst(job *replicatedJob) bool {
	var exclusive, bySelector bool
	for _, annotations := range []map[string]string{s.Annotations, job.Template.Annotations} {
		if _, has := annotations[exclusiveKey]; has {
			_, selector := annotations[nodeSelectorKey]
			exclusive, bySelector = true, bySelector || selector
		}
	}
	return exclusive && !bySelector
}

func (s *jobSet) isInOrder() bool { return s.Spec.StartupPolicy.Order == "InOrder" }

// exclusiveTopology returns the node label of which each Job gets a domain to itself, or "".
func (s *jobSet) exclusiveTopology(job *replicatedJob) string {
	return cmp.Or(job.Template.Annotations[exclusiveKey], s.Annotations[exclusiveKey])
}
