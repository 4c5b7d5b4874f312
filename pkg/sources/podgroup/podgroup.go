// Package podgroup reads gangs from native scheduling.k8s.io PodGroups.
package podgroup

import (
	"context"

	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

type source struct {
	sources.Named[scheduling.PodGroup, *scheduling.PodGroup]
	client kubernetes.Interface
}

var _ sources.ConditionSource = (*source)(nil)

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := &source{client: env.Client}
	s.Kind = scheduling.SchemeGroupVersion.WithKind("PodGroup")
	s.Resource = watch.Start[scheduling.PodGroup](ctx, env.Dynamic, scheduling.SchemeGroupVersion.WithResource("podgroups"), env.Changed)
	return s, nil
}

func (s *source) Declare(q *sources.Query) sources.Answer {
	named := q.Pod.Spec.SchedulingGroup
	if named == nil || named.PodGroupName == nil {
		return sources.Pass()
	}
	group, basis, err := s.Find(q, *named.PodGroupName)
	id := gang.ID{Ref: basis.Ref}
	if err != nil {
		return sources.Stopped(id, gang.Waitf(gang.PodGroupNotFound, "%v", err))
	}
	policy := group.Spec.SchedulingPolicy.Gang
	if policy == nil {
		// The Job controller gives every Job a basic group, which nobody chose.
		if q.Owner != nil && !q.Owner.HasPolicy && sources.ControllerOf(group) == q.Controller {
			return sources.Pass()
		}
		return sources.Alone()
	}
	d := gang.Declaration{Gang: id, Basis: basis}
	d.Min, d.Problem = sources.GroupMinimum("minCount", policy.MinCount)
	// Admission writes 0 into a group that names no class.
	if priority := ptr.Deref(group.Spec.Priority, 0); priority != 0 || group.Spec.PriorityClassName != "" {
		d.Priority = gang.Priority{Value: priority, Set: true}
	}
	return sources.Member(d)
}

func (s *source) SetCondition(ctx context.Context, ref gang.Ref, condition metav1.Condition) error {
	cached, _, err := s.Get(ref.Namespace, ref.Name)
	if err != nil || cached.UID != ref.UID {
		return nil //nolint:nilerr // A group that is gone needs no condition.
	}
	condition.Type = scheduling.PodGroupInitiallyScheduled
	condition.ObservedGeneration = cached.Generation
	group := cached.DeepCopy()
	// The API defines this condition as final once it is true.
	if meta.IsStatusConditionTrue(group.Status.Conditions, condition.Type) || !meta.SetStatusCondition(&group.Status.Conditions, condition) {
		return nil
	}
	_, err = s.client.SchedulingV1beta1().PodGroups(ref.Namespace).UpdateStatus(ctx, group, metav1.UpdateOptions{})
	return err
}
