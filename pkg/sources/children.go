package sources

import (
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/sources/watch"
)

// ErrUnknownPods is for a workload whose pods depend on more than its manifest.
var ErrUnknownPods = errors.New("cannot tell which pods it makes; check a Job or pods like them instead")

// Children is what an operator makes first of a new object. With it, a manifest that has not been submitted gets its
// gangs from the same sources as in the scheduler. The caller gives each child its namespace and its owner.
type Children struct {
	Pods []PodSet
	Jobs []*batchv1.Job
	// Objects are custom resources.
	Objects []*unstructured.Unstructured
	// Later names what the operator makes only once these have started.
	Later []string
}

// PodSet is pods of one template, named Prefix-0, Prefix-1 and so on.
type PodSet struct {
	Prefix   string
	Count    int
	Template PodTemplate
	// Adjust adds what the operator adds. The pod's labels and annotations are not nil.
	Adjust func(index int, pod *v1.Pod)
}

// Maker tells the children of an object.
type Maker func(*unstructured.Unstructured) (Children, error)

// Makers has the Maker of each kind.
type Makers map[schema.GroupKind]Maker

// MakerOf reads an object into the type that its source watches, and asks that.
func MakerOf[T any](children func(*T) (Children, error)) Maker {
	return func(u *unstructured.Unstructured) (Children, error) {
		if u.Object["spec"] == nil {
			return Children{}, errors.New("has no spec")
		}
		object := new(T)
		if err := watch.Read(u, object); err != nil {
			return Children{}, err
		}
		return children(object)
	}
}

// UnknownChildren is the Maker of a kind whose pods depend on more than its manifest.
func UnknownChildren(*unstructured.Unstructured) (Children, error) { return Children{}, ErrUnknownPods }
