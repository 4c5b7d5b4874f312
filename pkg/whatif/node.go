package whatif

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// StillFits filters a pod once more on the node that it has reserved, with the
// plugins that judge by the node alone. The state is that of the pod's own cycle, or StateToKeep of that.
// It reads the scheduler's cache, not the snapshot, so any goroutine may call it.
func (p *Profile) StillFits(ctx context.Context, nodes cache.Cache, state fwk.CycleState, pod *v1.Pod) *fwk.Status {
	node, err := nodes.GetNode(pod.Spec.NodeName)
	if err != nil || node.Node() == nil {
		return fwk.NewStatus(fwk.Unschedulable, "the node is gone")
	}
	if err := node.RemovePod(klog.FromContext(ctx), pod); err != nil {
		return fwk.NewStatus(fwk.Unschedulable, "the pod has lost its reservation")
	}
	if !IsTrial(state) {
		state = p.StateToKeep(state)
	}
	return p.RunFilterPlugins(ctx, state, pod, node)
}

// StateToKeep returns a copy of a cycle's state that serves any number of calls of StillFits.
func (p *Profile) StateToKeep(state fwk.CycleState) fwk.CycleState {
	return p.trialState(state, nodeLocal)
}

// trialState copies a real cycle's state for a trial that skips the plugins whose scope is above a
// limit. Stateful plugins must be skipped: they share their state with any copy, and a second Filter
// would overwrite what their Reserve and PreBind rely on.
func (p *Profile) trialState(state fwk.CycleState, limit pluginScope) fwk.CycleState {
	state = markTrial(state.Clone())
	skip := state.GetSkipFilterPlugins().Clone()
	for name := range p.filters {
		if scopeOf(name) > limit {
			skip.Insert(name)
		}
	}
	state.SetSkipFilterPlugins(skip)
	return state
}
