// Package clusterview answers the questions of package lifecycle on the scheduler's
// snapshot, with the profile's real plugins. The scheduler and kubectl muster share it.
package clusterview

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/whatif"
)

// Config is what all views of one scheduler share.
type Config struct {
	Planner whatif.Planner
	Holds   *holds.Ledger
	Evictor *evict.Evictor
	// Describe says what is known of pods that are on nodes. It leaves their Node unset.
	Describe func(pods []*v1.Pod) []*preemption.Pod
	// NoneBelow, unless nil, is as in a preemption.Cluster.
	NoneBelow func(priority int32) bool
}

// view is a preemption.Cluster. It lasts for one search, as its context does.
type view struct {
	config  Config
	ctx     context.Context
	request whatif.Request
	nodes   []fwk.NodeInfo
	budgets *evict.Budgets
}

func (v *view) Nodes() []*v1.Node {
	nodes := make([]*v1.Node, len(v.nodes))
	for i, info := range v.nodes {
		nodes[i] = info.Node()
	}
	return nodes
}

func (v *view) HasLocalVolume(pod *v1.Pod) bool {
	return v.config.Planner.HasLocalVolume(v.request, pod)
}

func (v *view) Pods(nodes sets.Set[string], include func(*v1.Pod) bool) []*preemption.Pod {
	var pods []*v1.Pod
	var indexes []int
	for i, node := range v.nodes {
		if nodes != nil && !nodes.Has(node.Node().Name) {
			continue
		}
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); include(pod) {
				pods, indexes = append(pods, pod), append(indexes, i)
			}
		}
	}
	if len(pods) == 0 {
		return nil
	}
	described := v.config.Describe(pods)
	for i, pod := range described {
		pod.Node = indexes[i]
	}
	return described
}

func (v *view) NoneBelow(priority int32) bool {
	return v.config.NoneBelow != nil && v.config.NoneBelow(priority)
}

func (v *view) Budgets(pod *v1.Pod) []*contention.Allowance { return v.budgets.Of(pod) }

func (v *view) BudgetName(allowance *contention.Allowance) string { return v.budgets.Name(allowance) }

func (v *view) DryRun() (preemption.DryRun, error) { return v.dryRun(v.request) }

func (v *view) DryRunOf(tally gang.Tally, pods []*v1.Pod) (preemption.DryRun, error) {
	request := v.request
	request.Tally, request.Pending = tally, pods
	return v.dryRun(request)
}

func (v *view) DryRunFor(requester contention.Requester, ignored contention.Purpose) (preemption.DryRun, error) {
	request := v.request
	request.Held = slices.DeleteFunc(v.config.Holds.Barring(requester), func(h holds.Hold) bool { return h.Purpose == ignored })
	return v.dryRun(request)
}

func (v *view) dryRun(request whatif.Request) (preemption.DryRun, error) {
	d, err := v.config.Planner.DryRun(v.ctx, request)
	return dryRun{d, v.nodes}, err
}

type dryRun struct {
	*whatif.DryRun
	nodes []fwk.NodeInfo
}

func (d dryRun) Problem() placement.Problem { return d.DryRun.Problem }

func (d dryRun) Plan() []*v1.Pod { return PodsOf(d.DryRun.Plan) }

func (d dryRun) PlaceMost(closed []int) []*v1.Pod { return PodsOf(d.DryRun.PlaceMost(closed)) }

func (d dryRun) Candidate(pod *preemption.Pod) *contention.Candidate {
	infos := d.nodes[pod.Node].GetPods()
	return d.DryRun.Candidate(pod.Node, infos[slices.IndexFunc(infos, func(info fwk.PodInfo) bool { return info.GetPod().UID == pod.UID })])
}
