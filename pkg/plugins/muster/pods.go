package muster

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// podHandler feeds the coordinator from the watch of active or of succeeded pods.
func (e *Engine) podHandler(succeeded bool) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { e.coordinator.PodChanged(obj.(*v1.Pod)) },
		UpdateFunc: func(oldObj, newObj any) {
			old, pod := oldObj.(*v1.Pod), newObj.(*v1.Pod)
			if old.UID != pod.UID { // A relist shows a pod that was made again as an update.
				e.coordinator.PodRemoved(old.UID, succeeded)
			}
			e.coordinator.PodChanged(pod)
		},
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if pod, ok := obj.(*v1.Pod); ok {
				e.coordinator.PodRemoved(pod.UID, succeeded)
			}
		},
	}
}

func newSucceededInformer(client kubernetes.Interface) (cache.SharedIndexInformer, error) {
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("status.phase", string(v1.PodSucceeded)).String()
	})
	// Finished pods pile up; keep only what counting needs.
	return informer, informer.SetTransform(func(obj any) (any, error) {
		if pod, ok := obj.(*v1.Pod); ok {
			pod.ManagedFields = nil
			pod.Spec = v1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, SchedulingGroup: pod.Spec.SchedulingGroup}
		}
		return obj, nil
	})
}
