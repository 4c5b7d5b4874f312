// Package job reads gangs from batch Jobs, and describes a Job as the owner of
// pods whose gang is declared in another way.
package job

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

var resource, kind = batchv1.Resource("jobs"), batchv1.SchemeGroupVersion.WithKind("Job")

type source struct {
	jobs   batchlisters.JobLister
	synced cache.InformerSynced
}

var _ sources.OwnerSource = (*source)(nil)

// New is a sources.Factory.
func New(_ context.Context, env sources.Env) (sources.Source, error) {
	jobs := env.Informers.Batch().V1().Jobs()
	handler, err := jobs.Informer().AddEventHandler(watch.Handler(resource, env.Changed, func(old, cur *batchv1.Job) bool {
		return watch.MetaChanged(old, cur) || replicas(old) != replicas(cur) || restartInfo(old, nil) != restartInfo(cur, nil) || lifespan(old) != lifespan(cur)
	}))
	if err != nil {
		return nil, err
	}
	return &source{jobs: jobs.Lister(), synced: handler.HasSynced}, nil
}

func (s *source) HasSynced() bool { return s.synced() }

func (s *source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	if !sources.Is(controller, kind) {
		return nil, nil
	}
	job, err := sources.Lookup(q, resource, controller, s.jobs.Jobs(controller.Namespace).Get)
	if err != nil {
		return nil, err
	}
	owner := &sources.Owner{
		Object:    job,
		Headcount: replicas(job),
		Tenure:    restartInfo(job, q.Pod),
		Lifespan:  lifespan(job),
		Suspended: ptr.Deref(job.Spec.Suspend, false) || ptr.Deref(job.Spec.Parallelism, 1) == 0,
	}
	if asked := job.Spec.Scheduling; asked != nil && asked.SchedulingPolicy != nil {
		policy := asked.SchedulingPolicy.Gang
		owner.HasPolicy, owner.SizesGroup = true, policy != nil && policy.MinCount == nil
	}
	return owner, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	owner, job := sources.OwnerOf[*batchv1.Job](q)
	if owner == nil {
		return sources.Pass()
	}
	id, completions := gang.ID{Ref: owner.Ref}, ptr.Deref(job.Spec.Completions, 0)
	switch minimum, err := q.MinCount(); {
	case err != nil:
		return sources.Stopped(id, sources.Invalid(err))
	case int(minimum) > owner.Headcount.Full:
		return sources.Stopped(id, gang.Waitf(gang.InvalidValue, `%s is %s, but the Job never runs more than %s at once; lower it, or say "all"`,
			gang.KeyMinCount, minimum, gang.Quantify(owner.Headcount.Full, "pod")))
	case minimum == gang.All || minimum > 1:
		return sources.Member(gang.Declaration{Gang: id, Min: minimum})
	case minimum == gang.Unstated && completions > 1 && ptr.Deref(job.Spec.Parallelism, 1) >= completions:
		return sources.Member(gang.Declaration{Gang: id, Min: gang.All, Inferred: true})
	}
	return sources.Alone()
}
