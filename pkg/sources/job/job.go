// Package job reads gangs from batch Jobs, and describes a Job as the owner of
// pods whose gang is declared in another way.
package job

import (
	"context"
	"errors"
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

var resource = batchv1.Resource("jobs")

type source struct {
	jobs   batchlisters.JobLister
	synced cache.InformerSynced
}

var _ sources.OwnerSource = (*source)(nil)

// New is a sources.Factory.
func New(_ context.Context, env sources.Env) (sources.Source, error) {
	jobs := env.Informers.Batch().V1().Jobs()
	handler, err := jobs.Informer().AddEventHandler(watch.Handler(resource, env.Changed, func(old, cur *batchv1.Job) bool {
		return old.Generation != cur.Generation || headcount(old) != headcount(cur) ||
			!maps.Equal(old.Labels, cur.Labels) || !maps.Equal(old.Annotations, cur.Annotations)
	}))
	if err != nil {
		return nil, err
	}
	return &source{jobs: jobs.Lister(), synced: handler.HasSynced}, nil
}

func (s *source) HasSynced() bool { return s.synced() }

func (s *source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	if !isJob(controller) {
		return nil, nil
	}
	q.DependOn(watch.Key{Resource: resource, ObjectName: cache.NewObjectName(controller.Namespace, controller.Name)})
	job, err := s.jobs.Jobs(controller.Namespace).Get(controller.Name)
	if err != nil {
		return nil, watch.ErrNotFound // A lister has no other error.
	}
	if job.UID != controller.UID {
		return nil, errors.New("is not the Job that made this pod, but another of the same name")
	}
	parallelism, completions := ptr.Deref(job.Spec.Parallelism, 1), ptr.Deref(job.Spec.Completions, 0)
	return &sources.Owner{
		Object:    job,
		Headcount: headcount(job),
		Together:  completions > 1 && parallelism >= completions,
		Suspended: ptr.Deref(job.Spec.Suspend, false) || parallelism == 0,
		HasPolicy: job.Spec.Scheduling != nil && job.Spec.Scheduling.SchedulingPolicy != nil,
	}, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	if !isJob(q.Controller) {
		return sources.Pass()
	}
	id := q.Self()
	switch minimum, err := q.MinCount(); {
	case err != nil:
		return sources.Stopped(id, sources.Invalid(err))
	case int(minimum) > q.Owner.Headcount.Full:
		return sources.Stopped(id, gang.Waitf(gang.InvalidValue, `%s is %s, but the Job never runs more than %s at once; lower it, or say "all"`,
			gang.KeyMinCount, minimum, gang.Quantify(q.Owner.Headcount.Full, "pod")))
	case minimum == gang.All || minimum > 1:
		return sources.Member(gang.Declaration{Gang: id, Min: minimum})
	case minimum == gang.Unstated && q.Owner.Together:
		return sources.Member(gang.Declaration{Gang: id, Min: gang.All, Inferred: true})
	}
	return sources.Alone()
}

func isJob(ref gang.Ref) bool {
	return ref.Kind == "Job" && ref.APIVersion == batchv1.SchemeGroupVersion.String()
}
