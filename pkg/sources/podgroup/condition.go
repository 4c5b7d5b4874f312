package podgroup

import (
	"context"

	scheduling "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

// compositeInitiallyScheduled is documented by the API, which has no constant for it.
const compositeInitiallyScheduled = "CompositePodGroupInitiallyScheduled"

// SetCondition leaves a group that is gone alone.
func (s *source) SetCondition(ctx context.Context, ref gang.Ref, condition metav1.Condition) (err error) {
	if s.composites.Serves(ref) {
		if cached, _, missing := s.composites.Get(ref.Namespace, ref.Name); missing == nil && cached.UID == ref.UID {
			if group := cached.DeepCopy(); set(&group.Status.Conditions, compositeInitiallyScheduled, group.Generation, condition) {
				_, err = s.client.SchedulingV1alpha3().CompositePodGroups(ref.Namespace).UpdateStatus(ctx, group, metav1.UpdateOptions{})
			}
		}
		return err
	}
	if cached, _, missing := s.groups.Get(ref.Namespace, ref.Name); missing == nil && cached.UID == ref.UID {
		if group := cached.DeepCopy(); set(&group.Status.Conditions, scheduling.PodGroupInitiallyScheduled, group.Generation, condition) {
			_, err = s.client.SchedulingV1beta1().PodGroups(ref.Namespace).UpdateStatus(ctx, group, metav1.UpdateOptions{})
		}
	}
	return err
}

// set reports whether it has changed the conditions. The API defines this one as final once it is true.
func set(conditions *[]metav1.Condition, conditionType string, generation int64, condition metav1.Condition) bool {
	condition.Type, condition.ObservedGeneration = conditionType, generation
	return !meta.IsStatusConditionTrue(*conditions, conditionType) && meta.SetStatusCondition(conditions, condition)
}
