package muster

import (
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coreinformers "k8s.io/client-go/informers/core/v1"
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
			if pod := podOf(obj); pod != nil {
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

// newFinishedInformer watches the pods that have succeeded or failed. To the scheduler's own watch such a pod
// is deleted, and the event has its last version before that, which does not show how it has ended.
func (e *Engine) newFinishedInformer() (cache.SharedIndexInformer, error) {
	informer := coreinformers.NewFilteredPodInformer(e.config.Client, metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
		notIn := func(phase v1.PodPhase) fields.Selector {
			return fields.OneTermNotEqualSelector("status.phase", string(phase))
		}
		options.FieldSelector = fields.AndSelectors(notIn(v1.PodPending), notIn(v1.PodRunning), notIn(v1.PodUnknown)).String()
	})
	return relist.Informer{SharedIndexInformer: informer}, informer.SetTransform(e.trimFinished)
}

// inPhase passes on the events of the finished pods that have one phase.
func inPhase(phase v1.PodPhase, handler cache.ResourceEventHandler) cache.ResourceEventHandler {
	return cache.FilteringResourceEventHandler{Handler: handler, FilterFunc: func(obj any) bool {
		pod := podOf(obj)
		return pod != nil && pod.Status.Phase == phase
	}}
}

// podOf returns the pod of an event, or nil for a tombstone that has none.
func podOf(obj any) *v1.Pod {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	pod, _ := obj.(*v1.Pod)
	return pod
}

// trimFinished drops what does not tell a pod's gang or how it has ended, since finished pods pile up.
// Another scheduler's failure means nothing to Muster, so such a pod keeps only its name, and no handler is told of it.
func (e *Engine) trimFinished(obj any) (any, error) {
	pod, ok := obj.(*v1.Pod)
	if !ok {
		return obj, nil
	}
	if pod.Status.Phase == v1.PodFailed && !e.ours(pod) {
		return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}, nil
	}
	pod.ManagedFields = nil
	pod.Spec = v1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, SchedulingGroup: pod.Spec.SchedulingGroup}
	return pod, nil
}
