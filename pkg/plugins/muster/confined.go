package muster

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"muster.dev/muster/pkg/gang"
)

// withoutNewNodes makes the stock failure handler give a pod another reason than Unschedulable. It is for a surplus
// member that must join its gang's domain: an autoscaler would rent a node elsewhere, and keep it for as long as the pod waits.
type withoutNewNodes struct {
	framework.Framework
	writer conditionWriter
}

// APICacher is what that handler writes the condition through.
func (f withoutNewNodes) APICacher() fwk.APICacher { return f.writer }

// conditionWriter has the one method that the handler calls.
type conditionWriter struct {
	fwk.APICacher
	ctx    context.Context
	client kubernetes.Interface
}

func (w conditionWriter) PatchPodStatus(pod *v1.Pod, conditions []*v1.PodCondition, _ *fwk.NominatingInfo) (<-chan error, error) {
	status, changed := pod.Status.DeepCopy(), false
	for _, condition := range conditions {
		if condition.Reason == v1.PodReasonUnschedulable {
			condition.Reason = string(gang.ProvisioningDeferred)
			condition.Message += " It asks for no node, since an autoscaler cannot see its gang's domain."
		}
		changed = podutil.UpdatePodCondition(status, condition) || changed
	}
	if !changed {
		return nil, nil
	}
	return nil, util.PatchPodStatus(w.ctx, w.client, pod.Name, pod.Namespace, &pod.Status, status)
}
