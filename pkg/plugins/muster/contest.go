package muster

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/whatif"
)

// contest makes room for a gang that has no plan, and returns its wait.
func (e *Engine) contest(ctx context.Context, turn coordinator.Turn, outcome whatif.Outcome) gang.Wait {
	switch {
	case outcome.Rest != placement.Cursor{}:
		return outcome.Wait // It may yet fit.
	case outcome.Wait.Reason != gang.NoRoom || turn.Request.Tally.HasMinimum:
		e.withdraw(ctx, turn.Gang)
		return outcome.Wait
	}
	ruling, err := e.arbiter.Contest(ctx, arbiter.Claimant{Seeker: turn.Seeker, Request: turn.Request})
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Could not look for room to free", "gang", turn.Gang)
	}
	if ruling.Preempting {
		return gang.Wait{Reason: gang.Preempting, Cause: ruling.Note}
	}
	return outcome.Wait.Noting(ruling.Note)
}

// PostFilter preempts for a plain pod. A gang has had its contest in PreFilter,
// and a surplus member evicts nobody.
func (p *Plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	c := cycleOf(state)
	if c.Role == coordinator.Surplus {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("Gang %s has its minimum; this pod starts when there is room.", c.Gang))
	}
	if c.Role != coordinator.Plain {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	ruling, err := p.arbiter.Contest(ctx, arbiter.Claimant{Seeker: c.Seeker, Plain: true, Request: p.requestAlone(pod, c)})
	// The watch may have told of the pod's end before there was anything to withdraw.
	if p.pending(pod) == nil {
		p.withdraw(ctx, c.Gang)
	}
	// A nomination tells autoscalers that the pod needs no new node.
	nominated := framework.NewPostFilterResultWithNominatedNode(ruling.Node)
	switch {
	case err != nil:
		return nil, fwk.AsStatus(err)
	case ruling.Preempting:
		return nominated, fwk.NewStatus(fwk.Success, "preemption: "+ruling.Note)
	case ruling.Note != "":
		return nominated, fwk.NewStatus(fwk.Unschedulable, "preemption: "+ruling.Note)
	}
	return nominated, fwk.NewStatus(fwk.Unschedulable)
}

// requestAlone asks for room for a plain pod, as a gang of one.
func (e *Engine) requestAlone(pod *v1.Pod, c *cycle) whatif.Request {
	return whatif.Request{
		Tally:   gang.Tally{Goal: &gang.Goal{Members: []types.UID{pod.UID}, Need: 1}, Need: 1},
		Pending: []*v1.Pod{pod}, Held: e.holds.Barring(c.Seeker), Budget: e.config.Args.SearchBudget,
	}
}

func (e *Engine) withdraw(ctx context.Context, id gang.ID) {
	if freed := e.arbiter.Withdraw(id); freed != nil {
		bridge{ctx, e}.RoomFreed(freed)
	}
}
