package watch

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// Handler reports the keys of objects that come, go, or change in a way that matters.
func Handler[T any](resource schema.GroupResource, changed func(Key), matters func(old, cur T) bool) cache.ResourceEventHandler {
	report := func(obj any) {
		name, err := cache.DeletionHandlingObjectToName(obj)
		if err != nil {
			utilruntime.HandleError(err)
			return
		}
		changed(Key{Resource: resource, ObjectName: name})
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
