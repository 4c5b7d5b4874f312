// Package jobset reads gangs from JobSets, and from the TrainJobs that make them.
package jobset

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const (
	resource     = "jobsets"
	firstAttempt = "0"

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
	Name      string       `json:"name"`
	Replicas  *int32       `json:"replicas"`
	DependsOn []dependency `json:"dependsOn"`
	Template  struct {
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

type dependency struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

func (s *jobSet) Describe() sources.Owner { return sources.Owner{Suspended: s.Spec.Suspend} }

// Validate implements watch.Validator.
func (s *jobSet) Validate() error {
	return sources.CheckRoles(s.Spec.ReplicatedJobs, func(job replicatedJob) string { return job.Name })
}

type source struct {
	sources.Custom[jobSet, *jobSet]
	progress   *progress
	jobsSynced cache.InformerSynced
}

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	p := &progress{changed: env.Changed, finished: map[progressKey]finishedPods{}, due: sets.New[watch.Key]()}
	handler, err := env.Informers.Batch().V1().Jobs().Informer().AddEventHandler(p)
	if err != nil {
		return nil, err
	}
	return source{sources.NewCustom[jobSet](ctx, env, kind, resource), p, handler.HasSynced}, nil
}

func (s source) HasSynced() bool { return s.Custom.HasSynced() && s.jobsSynced() }

// NewTrainJob is a sources.Factory. A TrainJob's gangs are those of its JobSet.
func NewTrainJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return sources.NewCustom[sources.MetadataOnly](ctx, env, trainJobKind, "trainjobs"), nil
}

func (s source) Declare(q *sources.Query) sources.Answer {
	owner, set := sources.OwnerOf[*jobSet](q)
	if owner == nil {
		return sources.Pass()
	}
	jobs := set.Spec.ReplicatedJobs
	own := slices.IndexFunc(jobs, func(j replicatedJob) bool { return j.Name == q.Pod.Labels[replicatedJobKey] })
	if own < 0 {
		return sources.Pass()
	}
	self := owner.Ref
	if owner.Above != nil && sources.Is(owner.Above.Ref, trainJobKind) {
		self = owner.Above.Ref
	}

	r, job := newRun(set, self, q.Pod.Labels[attemptKey]), &jobs[own]
	follower := set.leadersFirst(job) && q.Pod.Annotations[batchv1.JobCompletionIndexAnnotation] != "0"
	stage := r.stage(own, follower, s.progress)
	if follower {
		stage.Set, stage.Driver = q.Owner.Name, r.gangOf(own, false)
		return q.Infer(stage)
	}
	if slices.ContainsFunc(set.dependencies(own), func(d dependency) bool { return d.Status == ready }) {
		stage.Set = job.Name
	}
	later := r.laterStages(own)
	if set.leadersFirst(job) && job.size() > 1 {
		followers := r.followersOf(own, q.Owner.Name)
		followers.SameDomain = set.exclusiveTopology(job)
		later = append(later, followers)
	}
	stage.Expected = expect(later, owner)
	return q.Infer(stage)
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
