package manifest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/builtin"
)

// createCustom stores a custom resource, and makes what its source says that its operator would.
func (e *expander) createCustom(u *unstructured.Unstructured) error {
	e.setServerFields(u)
	e.Objects = append(e.Objects, u)
	maker := builtin.MakerOf(u.GroupVersionKind().GroupKind())
	if maker == nil {
		if u.GetKind() != "PodGroup" {
			e.notef("%s is left out: if it makes pods, they are not known", mention(u))
		}
		return nil
	}
	children, err := maker(u)
	if err != nil {
		return err
	}
	for _, later := range children.Later {
		e.notef("%s makes %s later, which counts here only if it must run beside the first pods", mention(u), later)
	}
	return e.createChildren(u, children)
}

func (e *expander) createChildren(owner *unstructured.Unstructured, children sources.Children) error {
	for _, set := range children.Pods {
		template, err := set.Template.Spec()
		if err == nil {
			err = e.makePods(owner, set.Prefix, set.Count, template, set.Adjust)
		}
		if err != nil {
			return err
		}
	}
	for _, job := range children.Jobs {
		job.ObjectMeta = childOf(owner, job.Name, job.ObjectMeta)
		if err := e.create(job); err != nil {
			return err
		}
	}
	for _, child := range children.Objects {
		child.SetNamespace(owner.GetNamespace())
		child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, kindOf(owner))})
		if err := e.createCustom(child); err != nil {
			return err
		}
	}
	return nil
}
