// Package relist mends what an informer tells after it has had to list again.
// An object that was deleted and made again meanwhile, as the pods of a
// StatefulSet are, comes as an update. kube-scheduler takes a bound pod that
// changes its node for a corrupt cache, and exits.
package relist

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Informer tells its handlers of such an object as a deletion and an addition.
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

// Stale reports whether a deleted object is only the last that was seen of it. Anything may have happened before its end.
func Stale(deleted metav1.Object) bool { return deleted.GetResourceVersion() == "" }

// markStale leaves its mark in the object, since the scheduler passes nothing else on.
func markStale(object any) runtime.Object {
	copied := object.(runtime.Object).DeepCopyObject()
	copied.(metav1.Object).SetResourceVersion("")
	return copied
}
