package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Revision changes with an object's UID and spec and when its deletion begins,
// but not with its status. A generation would not do: native PodGroups have none.
type Revision string

func revisionOf(u *unstructured.Unstructured) Revision {
	digest := fnv.New64a()
	_ = json.NewEncoder(digest).Encode([]any{u.Object["spec"], u.GetDeletionTimestamp() != nil}) // It was JSON before.
	return Revision(fmt.Sprintf("%s/%x", u.GetUID(), digest.Sum64()))
}

// entry is an object in a store. One that cannot be used is kept with its
// error, so that it affects only the pods that name it.
type entry[T any] struct {
	metav1.ObjectMeta
	revision Revision
	object   *T
	err      error
}

// decode is the informer's transform.
func decode[T any](obj any) (any, error) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return obj, nil // An informer may transform an object twice.
	}
	u.SetManagedFields(nil)
	e := &entry[T]{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: u.GetNamespace(), Name: u.GetName(), ResourceVersion: u.GetResourceVersion(),
			Labels: u.GetLabels(), Annotations: u.GetAnnotations(), OwnerReferences: u.GetOwnerReferences(),
		},
		revision: revisionOf(u),
		object:   new(T),
	}
	if u.GetDeletionTimestamp() != nil {
		e.err = errors.New("is being deleted")
	} else if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, e.object); err != nil {
		e.err = fmt.Errorf("is malformed: %w", err)
	}
	return e, nil
}
