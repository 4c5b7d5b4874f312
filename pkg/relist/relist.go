// Package relist mends what an informer tells after it has had to list again.
// An object that was deleted and made again meanwhile, as the pods of a
// StatefulSet are, comes as an update. kube-scheduler takes a bound pod that
// changes its node for a corrupt cache, and exits.
package relist

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	h.OnDelete(old)
	h.OnAdd(current, false)
}
