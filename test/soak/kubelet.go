package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// kubelet simulates the kubelets of all nodes. Unlike kwok it has admission: it fails a pod for which there is no room.
type kubelet struct {
	client kubernetes.Interface
	// rejectNext makes it reject the next pod, whatever the room.
	rejectNext atomic.Bool
}

func startKubelet(ctx context.Context, client kubernetes.Interface) *kubelet {
	k := &kubelet{client: client}
	go wait.UntilWithContext(ctx, k.sync, 300*time.Millisecond)
	return k
}

// sync ignores errors: what has failed is still to do the next time.
func (k *kubelet) sync(ctx context.Context) {
	pods, err := k.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return
	}
	used, gone := map[string]int64{}, map[string]bool{}
	for _, pod := range pods.Items {
		if _, seen := gone[pod.Spec.NodeName]; !seen {
			_, err := k.client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			gone[pod.Spec.NodeName] = apierrors.IsNotFound(err)
		}
		if pod.Status.Phase == v1.PodRunning {
			used[pod.Spec.NodeName] += cpus(&pod)
		}
	}
	for pod := range slices.Values(pods.Items) {
		api, node := k.client.CoreV1().Pods(pod.Namespace), pod.Spec.NodeName
		switch {
		case pod.DeletionTimestamp != nil || gone[node]:
			_ = k.end(ctx, &pod, v1.PodFailed)
			_ = api.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		case pod.Status.Phase != v1.PodPending:
		case used[node]+cpus(&pod) > nodeCPUs || k.rejectNext.Swap(false):
			pod.Status.Reason = "OutOfcpu"
			_ = k.end(ctx, &pod, v1.PodFailed)
		default:
			used[node] += cpus(&pod)
			pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.Now())
			_, _ = api.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
		}
	}
}

func (k *kubelet) end(ctx context.Context, pod *v1.Pod, phase v1.PodPhase) error {
	if podutil.IsPodTerminal(pod) {
		return nil
	}
	pod.Status.Phase = phase
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func cpus(pod *v1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }
