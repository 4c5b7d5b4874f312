// Package coscheduling reads gangs from scheduling.x-k8s.io PodGroups. Their
// status belongs to that project's controller, and is left alone.
package coscheduling

import (
	"context"

	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

type source struct {
	sources.Named[v1alpha1.PodGroup, *v1alpha1.PodGroup]
}

var _ sources.NamedSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.Kind = v1alpha1.SchemeGroupVersion.WithKind("PodGroup")
	s.Resource = watch.Start[v1alpha1.PodGroup](ctx, env.Dynamic, v1alpha1.SchemeGroupVersion.WithResource("podgroups"), env.Changed)
	return s, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	name := sources.ObjectName(q.Pod.Labels[v1alpha1.PodGroupLabel])
	if name == "" {
		return sources.Pass()
	}
	group, basis, err := s.Find(q, name)
	if err != nil {
		return sources.Stopped(gang.ID{Ref: basis.Ref}, gang.Waitf(gang.PodGroupNotFound, "%v", err))
	}
	return sources.Member(sources.ByMinMember(basis, group.Spec.MinMember, group.Spec.MinResources))
}
