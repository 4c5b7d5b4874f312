package muster

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

// otherProfile is a profile of this process that does not enable Muster. Its pods keep out of room that
// a gang has freed or is starting in, as they would keep out of a nominated pod's. They ignore other holds.
type otherProfile struct {
	framework.Framework
	whatIf *whatif.Profile
	holds  *holds.Ledger
}

// RunFilterPluginsWithNominatedPods implements framework.Framework.
func (p otherProfile) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	status := p.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	requester := contention.Requester{Gang: sources.PodID(pod), Rank: gang.Rank{Priority: corev1helpers.PodPriority(pod)}}
	held := slices.DeleteFunc(p.holds.On(node.Node().Name, requester), func(h holds.Hold) bool {
		return h.Purpose != contention.Preemption && h.Purpose != contention.Start
	})
	if len(held) == 0 {
		return status
	}
	if status.IsSuccess() {
		// The queue wakes a pod by the hints of the plugin that refused it, and the end of a hold comes as a pod's deletion.
		if status = p.whatIf.FitsBeside(ctx, state, pod, node, held); status.IsRejected() {
			status = status.WithPlugin(names.NodeResourcesFit)
		}
	}
	if !status.IsRejected() {
		return status
	}
	// The profile's own preemption cannot see holds, so it would evict pods from this node in vain.
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...).WithPlugin(status.Plugin())
}
