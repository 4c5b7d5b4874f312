package watch

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// MetaChanged reports whether an object of a built-in kind has another UID, spec, controller, labels or annotations.
func MetaChanged(old, cur metav1.Object) bool {
	return old.GetUID() != cur.GetUID() || old.GetGeneration() != cur.GetGeneration() || !sameKeys(old, cur)
}

func sameKeys(old, cur metav1.Object) bool {
	return maps.Equal(old.GetLabels(), cur.GetLabels()) && maps.Equal(old.GetAnnotations(), cur.GetAnnotations()) &&
		equality.Semantic.DeepEqual(old.GetOwnerReferences(), cur.GetOwnerReferences())
}

// Handler reports the keys of objects that come, go, or change in a way that matters.
// It reports each under the UID of its controller too, for those who know only that.
func Handler[T any](resource schema.GroupResource, changed func(Key), matters func(old, cur T) bool) cache.ResourceEventHandler {
	report := func(obj any) {
		name, err := cache.DeletionHandlingObjectToName(obj)
		if err != nil {
			utilruntime.HandleError(err)
			return
		}
		changed(Key{Resource: resource, ObjectName: name})
		if object, ok := obj.(metav1.Object); ok {
			if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
				changed(KeyOf(resource, name.Namespace, string(controller.UID)))
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    report,
		DeleteFunc: report,
		UpdateFunc: func(old, cur any) {
			if matters(old.(T), cur.(T)) {
				report(cur)
			}
		},
	}
}
