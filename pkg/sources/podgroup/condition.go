package podgroup

import (
	"context"
	"slices"

	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

// The libraries have no constants for these.
const (
	compositeInitiallyScheduled = "CompositePodGroupInitiallyScheduled"
	alphaScheduled              = "PodGroupScheduled"
)

// SetCondition does nothing for a group that is gone.
func (s *source) SetCondition(ctx context.Context, ref gang.Ref, condition metav1.Condition) error {
	if s.composites.Serves(ref) {
		condition.Type = compositeInitiallyScheduled
		if group, _, missing := s.composites.Get(ref.Namespace, ref.Name); missing == nil && group.UID == ref.UID {
			return set(ctx, s.composites.PatchConditions, group, group.Status.Conditions, condition)
		}
		return nil
	}
	if condition.Type = scheduling.PodGroupInitiallyScheduled; s.groups.Version() == alphaVersion {
		condition.Type = alphaScheduled
	}
	if group, _, missing := s.groups.Get(ref.Namespace, ref.Name); missing == nil && group.UID == ref.UID {
		return set(ctx, s.groups.PatchConditions, group, group.Status.Conditions, condition)
	}
	return nil
}

// set writes a condition, which the API defines as final once it is true.
func set(ctx context.Context, patch func(context.Context, metav1.Object, []metav1.Condition) error, group metav1.Object, conditions []metav1.Condition, condition metav1.Condition) error {
	conditions, condition.ObservedGeneration = slices.Clone(conditions), group.GetGeneration()
	if meta.IsStatusConditionTrue(conditions, condition.Type) || !meta.SetStatusCondition(&conditions, condition) {
		return nil
	}
	return patch(ctx, group, conditions)
}
