// Package coscheduling reads gangs from scheduling.x-k8s.io PodGroups. Their
// status belongs to that project's controller, and is left alone.
package coscheduling

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

type podGroup struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              sources.GroupSpec `json:"spec"`
}

type source struct {
	sources.Named[podGroup, *podGroup]
}

var _ sources.NamedSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{}
	s.Kind = v1alpha1.SchemeGroupVersion.WithKind("PodGroup")
	s.Resource = watch.Start[podGroup](ctx, env.Dynamic, v1alpha1.SchemeGroupVersion.WithResource("podgroups"), env.Changed)
	return s, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	name := sources.ObjectName(q.Pod.Labels[v1alpha1.PodGroupLabel])
	if name == "" {
		return sources.Pass()
	}
	group, rev, err := s.Find(q, name)
	if err != nil {
		return sources.LookupFailed(gang.ID{Ref: rev.Ref}, gang.PodGroupNotFound, err)
	}
	return sources.Member(group.Spec.Declare(rev))
}
