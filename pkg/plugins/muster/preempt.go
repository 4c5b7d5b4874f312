package muster

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// PostFilter preempts or reserves for a plain pod. A gang has done so in PreFilter, and a surplus member evicts nobody.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	c := cycleOf(state)
	if c.Task == coordinator.Plain || c.Task == coordinator.Surplus {
		// The DynamicResources plugin would do this, but its turn comes only after a preemption, if at all.
		if stale := p.profile().Stale(pod); len(stale) > 0 {
			if err := p.releaseStale(ctx, stale...); err != nil {
				return nil, fwk.AsStatus(err)
			}
			p.framework.Activate(klog.FromContext(ctx), map[string]*v1.Pod{pod.Name: pod})
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "The devices of an earlier start have been released.")
		}
	}
	if c.Task == coordinator.Surplus {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("Gang %s has its minimum; this pod starts when there is room.", c.Gang))
	}
	if c.Task != coordinator.Plain {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	preemption, err := p.coordinator.Preempt(ctx, c.Requester, p.requestAlone(pod, c))
	// The watch may have told of the pod's end before there was anything to withdraw.
	if p.pending(pod) == nil {
		p.coordinator.Withdraw(c.Gang)
	}
	// A nomination tells autoscalers that the pod needs no new node.
	nominated := framework.NewPostFilterResultWithNominatedNode(preemption.Node)
	switch {
	case err != nil:
		return nil, fwk.AsStatus(err)
	case preemption.Node != "":
		return nominated, fwk.NewStatus(fwk.Success, "preemption: "+preemption.Note)
	case lifecycle.SaysReserved(preemption.Note):
		return nominated, fwk.NewStatus(fwk.Unschedulable, preemption.Note)
	case preemption.Note != "":
		return nominated, fwk.NewStatus(fwk.Unschedulable, "preemption: "+preemption.Note)
	}
	return nominated, fwk.NewStatus(fwk.Unschedulable)
}

// requestAlone asks for room for a plain pod or a surplus member, as a gang of one.
func (e *Engine) requestAlone(pod *v1.Pod, c *cycle) whatif.Request {
	return whatif.Request{
		Tally:   gang.Tally{Goal: gang.GoalOfOne(pod.UID, c.Anchors), Need: 1, ByRank: c.ByRank},
		Pending: []*v1.Pod{pod}, Held: e.holds.Barring(c.Requester), Budget: e.config.Args.SearchBudget,
	}.ForOneCycle()
}
