package muster

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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

const closedDomainsKey fwk.StateKey = Name + "/closedDomains"

type closedDomainsState struct{ whatif.ClosedDomains }

func (s closedDomainsState) Clone() fwk.StateData { return s }

// RunPreFilterPlugins implements framework.Framework.
func (p otherProfile) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	state.Write(closedDomainsKey, closedDomainsState{p.whatIf.ClosedDomains(pod, respected(p.holds.Barring(requesterOf(pod))))})
	return p.Framework.RunPreFilterPlugins(ctx, state, pod)
}

// RunFilterPluginsWithNominatedPods implements framework.Framework.
func (p otherProfile) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if closed, err := state.Read(closedDomainsKey); err == nil {
		if status := closed.(closedDomainsState).Filter(node.Node()); status != nil {
			return refusedForHold(status, names.NodeResourcesFit)
		}
	}
	status := p.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	held := respected(p.holds.On(node.Node().Name, requesterOf(pod)))
	switch {
	case len(held) == 0:
		return status
	case status.IsSuccess():
		return refusedForHold(p.whatIf.FitsBeside(ctx, state, pod, node, held), names.NodeResourcesFit)
	}
	return refusedForHold(status, status.Plugin())
}

// refusedForHold makes a rejection final: the profile's own preemption cannot see holds, so it would evict pods in vain.
// The queue wakes the pod by the named plugin's hints. Those of NodeResourcesFit take the end of a hold for a pod's deletion.
func refusedForHold(status *fwk.Status, plugin string) *fwk.Status {
	if !status.IsRejected() {
		return status
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...).WithPlugin(plugin)
}

func requesterOf(pod *v1.Pod) contention.Requester {
	return contention.Requester{Gang: sources.PodID(pod), Rank: gang.Rank{Priority: corev1helpers.PodPriority(pod)}}
}

func respected(held []holds.Hold) []holds.Hold {
	return slices.DeleteFunc(held, func(h holds.Hold) bool { return h.Purpose != contention.Preemption && h.Purpose != contention.Start })
}
