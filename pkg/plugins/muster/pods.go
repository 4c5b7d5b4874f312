package muster

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/pkg/relist"
	"muster.dev/muster/pkg/sources"
)

// podHandler feeds the coordinator from the watch of active or of succeeded pods.
func (e *Engine) podHandler(ctx context.Context, succeeded bool) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { e.coordinator.PodChanged(obj.(*v1.Pod)) },
		UpdateFunc: func(oldObj, newObj any) {
			old, pod := oldObj.(*v1.Pod), newObj.(*v1.Pod)
			// A plain pod needs no more room once it is bound, is leaving, or has joined a gang.
			if old.Spec.NodeName != pod.Spec.NodeName || pod.DeletionTimestamp != nil || keysChanged(old, pod) && e.sources.Resolve(pod).Member {
				e.coordinator.Withdraw(sources.PodID(pod))
				e.activate(ctx, e.alike.remove(pod.UID))
			}
			// With another toleration, say, it is no longer like the members that it has waited behind.
			if old.Generation != pod.Generation && e.alike.ahead(pod.UID) != nil {
				e.activate(ctx, append(e.alike.remove(pod.UID), pod))
			}
			e.coordinator.PodChanged(pod)
		},
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if pod, ok := obj.(*v1.Pod); ok {
				e.coordinator.PodRemoved(pod.UID, succeeded)
				e.coordinator.Withdraw(sources.PodID(pod))
				e.activate(ctx, e.alike.remove(pod.UID))
			}
		},
	}
}

// keysChanged reports whether a pod may have joined or left a gang.
func keysChanged(old, pod *v1.Pod) bool {
	return !maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations)
}

// pending returns the latest version of a pod, or nil if it is gone or bound.
func (e *Engine) pending(pod *v1.Pod) *v1.Pod {
	current, err := e.config.Informers.Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	if err != nil || current.UID != pod.UID || current.Spec.NodeName != "" {
		return nil
	}
	return current
}

func newSucceededInformer(client kubernetes.Interface) (cache.SharedIndexInformer, error) {
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("status.phase", string(v1.PodSucceeded)).String()
	})
	return relist.Informer{SharedIndexInformer: informer}, informer.SetTransform(trimFinished)
}

// trimFinished drops what does not tell a pod's gang or how it has ended, since finished pods pile up.
func trimFinished(obj any) (any, error) {
	if pod, ok := obj.(*v1.Pod); ok {
		pod.ManagedFields = nil
		pod.Spec = v1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, SchedulingGroup: pod.Spec.SchedulingGroup}
	}
	return obj, nil
}
