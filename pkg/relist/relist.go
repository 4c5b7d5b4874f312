// Package relist corrects the events of an informer that has had to list again.
// An object that was deleted and made again meanwhile, as the pods of a
// StatefulSet are, comes as an update. kube-scheduler takes a bound pod that
// changes its node for a corrupt cache, and exits.
package relist

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Informer reports an update that changes an object's UID as a deletion and an addition.
type Informer struct{ cache.SharedIndexInformer }

// AddEventHandler implements cache.SharedInformer.
func (i Informer) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, cache.HandlerOptions{})
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (i Informer) AddEventHandlerWithOptions(h cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithOptions(handler{h}, options)
}

type handler struct{ cache.ResourceEventHandler }

func (h handler) OnUpdate(old, current any) {
	if old.(metav1.Object).GetUID() == current.(metav1.Object).GetUID() {
		h.ResourceEventHandler.OnUpdate(old, current)
		return
	}
	h.OnDelete(cache.DeletedFinalStateUnknown{Key: cache.MetaObjectToName(old.(metav1.Object)).String(), Obj: old})
	h.OnAdd(current, false)
}

func (h handler) OnDelete(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok && tombstone.Obj != nil {
		tombstone.Obj = markStale(tombstone.Obj)
		object = tombstone
	}
	h.ResourceEventHandler.OnDelete(object)
}

// Stale reports whether the watch missed an object's deletion. The object is then only
// the last version that was seen, and may have changed in any way before it was deleted.
func Stale(deleted metav1.Object) bool { return deleted.GetResourceVersion() == "" }

// markStale clears the resource version, since the scheduler drops the tombstone and passes on only the object.
func markStale(object any) runtime.Object {
	copied := object.(runtime.Object).DeepCopyObject()
	copied.(metav1.Object).SetResourceVersion("")
	return copied
}
