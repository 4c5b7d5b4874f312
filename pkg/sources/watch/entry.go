package watch

import (
	"encoding/json"
	"fmt"
	"hash/fnv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"
)

// Revision changes with an object's UID and spec and when its deletion begins,
// but not with the rest of its status. A generation would not do: native PodGroups have none.
type Revision string

func (s *settings) revisionOf(u *unstructured.Unstructured) Revision {
	fields := []any{u.Object["spec"], u.GetDeletionTimestamp() != nil}
	for _, path := range s.followed {
		field, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
		fields = append(fields, field)
	}
	digest := fnv.New64a()
	_ = json.NewEncoder(digest).Encode(fields) // It was JSON before.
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

const byController = "controller"

// controllerKeys indexes an object by its namespace and the UID of its controller.
func controllerKeys(obj any) ([]string, error) {
	object := obj.(metav1.Object)
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		return []string{cache.NewObjectName(object.GetNamespace(), string(controller.UID)).String()}, nil
	}
	return nil, nil
}

// decode is the informer's transform.
func (r *Resource[T]) decode(v version, obj any) (any, error) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return obj, nil // An informer may transform an object twice.
	}
	u.SetManagedFields(metadataManagers(u))
	e := &entry[T]{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: u.GetNamespace(), Name: u.GetName(), ResourceVersion: u.GetResourceVersion(),
			Labels: u.GetLabels(), Annotations: u.GetAnnotations(), OwnerReferences: u.GetOwnerReferences(),
		},
		revision: r.revisionOf(u),
		object:   new(T),
	}
	if v.upgrade != nil {
		v.upgrade(u)
	}
	if err := Read(u, e.object); err != nil {
		e.err = fmt.Errorf("%w: %w", ErrInvalid, err)
	} else if u.GetDeletionTimestamp() != nil {
		e.err = ErrDeleting
	}
	return e, nil
}

// metadataManagers keeps who has written the metadata of an object that has an owner. That tells a key
// which an operator has copied from one that a user has added.
func metadataManagers(u *unstructured.Unstructured) (kept []metav1.ManagedFieldsEntry) {
	if len(u.GetOwnerReferences()) == 0 {
		return nil
	}
	for _, manager := range u.GetManagedFields() {
		var fields map[string]json.RawMessage
		if manager.FieldsV1 != nil && json.Unmarshal(manager.FieldsV1.GetRawBytes(), &fields) == nil && fields["f:metadata"] != nil {
			kept = append(kept, metav1.ManagedFieldsEntry{FieldsV1: metav1.NewFieldsV1(string(fields["f:metadata"]))})
		}
	}
	return kept
}

// Validator is an object with limits of its own. They are checked once, not for each pod that depends on it.
type Validator interface{ Validate() error }

// Read decodes and validates an object. It goes through JSON, since the unstructured converter lets a number that is too large wrap around.
func Read(u *unstructured.Unstructured, into any) error {
	data, err := u.MarshalJSON()
	if err == nil {
		err = utiljson.Unmarshal(data, into)
	}
	if object, ok := into.(Validator); ok && err == nil {
		return object.Validate()
	}
	return err
}
