package manifest

import (
	"cmp"
	"fmt"
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/api/scheduling/v1alpha3"
	"k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// admit does to the pods what admission and other controllers do before the scheduler sees them.
func (e *expander) admit() error {
	if err := e.resolvePriorities(); err != nil {
		return err
	}
	if err := e.createResourceClaims(); err != nil {
		return err
	}
	return e.resolveVolumeClaims()
}

// objectsOf returns the manifest's objects of one type.
func objectsOf[T object](e *expander) (objects []T) {
	for _, o := range e.builtin {
		if typed, ok := o.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects
}

func (e *expander) resolvePriorities() error {
	classes := objectsOf[*schedulingv1.PriorityClass](e)
	live, unread := e.client.SchedulingV1().PriorityClasses().List(e.ctx, metav1.ListOptions{})
	if unread == nil {
		// Of several defaults, the lowest applies.
		slices.SortFunc(live.Items, func(a, b schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) })
		for i := range live.Items {
			classes = append(classes, &live.Items[i])
		}
	}
	resolve := func(o object, name string, set func(*schedulingv1.PriorityClass)) error {
		switch i := slices.IndexFunc(classes, func(c *schedulingv1.PriorityClass) bool { return c.Name == name || name == "" && c.GlobalDefault }); {
		case i >= 0:
			set(classes[i])
		case name != "" && unread != nil:
			return fmt.Errorf("reading PriorityClass %q: %w", name, unread)
		case name != "":
			return fmt.Errorf("%s would be refused: PriorityClass %q does not exist", o.GetName(), name)
		}
		return nil
	}
	var err error
	for _, pod := range e.Pods {
		err = cmp.Or(err, resolve(pod, pod.Spec.PriorityClassName, func(c *schedulingv1.PriorityClass) {
			pod.Spec.Priority, pod.Spec.PreemptionPolicy = &c.Value, c.PreemptionPolicy
		}))
	}
	for _, group := range objectsOf[*v1beta1.PodGroup](e) {
		err = cmp.Or(err, resolve(group, group.Spec.PriorityClassName, func(c *schedulingv1.PriorityClass) {
			group.Spec.Priority, group.Spec.PreemptionPolicy = &c.Value, (*v1beta1.PreemptionPolicy)(c.PreemptionPolicy)
		}))
	}
	for _, group := range objectsOf[*v1alpha3.CompositePodGroup](e) {
		err = cmp.Or(err, resolve(group, group.Spec.PriorityClassName, func(c *schedulingv1.PriorityClass) {
			group.Spec.Priority, group.Spec.PreemptionPolicy = &c.Value, (*v1alpha3.PreemptionPolicy)(c.PreemptionPolicy)
		}))
	}
	return err
}
