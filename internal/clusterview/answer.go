package clusterview

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/whatif"
)

// Request puts the machine's question to the planner.
func Request(plan lifecycle.FindPlan, held *holds.Ledger, args *config.MusterArgs) whatif.Request {
	return whatif.Request{
		Tally: plan.Tally, Pending: plan.Pods, Refused: plan.Avoid, Resume: plan.Resume,
		Held: held.Barring(plan.Requester), Budget: args.SearchBudget,
	}.ForOneCycle()
}

// PlanFailed gives the machine the planner's answer, where that has no plan.
func PlanFailed(id gang.ID, outcome whatif.Outcome, cost time.Duration, err error) lifecycle.PlanFailed {
	return lifecycle.PlanFailed{
		Gang: id, Err: err, Wait: outcome.Wait, ExpectedDevices: outcome.ExpectedDevices,
		Resume: outcome.Rest, Plugins: outcome.Refusers, Shapes: outcome.Shapes, Cost: cost,
	}
}

// Answer runs a search on the snapshot on which a request has found no room.
func (c Config) Answer(ctx context.Context, search lifecycle.Search, request whatif.Request) lifecycle.Event {
	nodes, err := c.Planner.Nodes(request)
	if err != nil {
		return search.Fail(err)
	}
	return search.Run(&view{config: c, ctx: ctx, request: request, nodes: nodes, budgets: c.Evictor.Budgets()})
}

// Describe pairs pods with what the index knows of them.
func Describe(pods []*v1.Pod, known []gangindex.BoundPod) []*preemption.Pod {
	described := make([]*preemption.Pod, len(pods))
	for i, pod := range pods {
		described[i] = &preemption.Pod{Pod: pod, BoundPod: known[i]}
	}
	return described
}

// PodsOf returns the pods of a plan.
func PodsOf(plan []*framework.PodInfo) []*v1.Pod {
	var pods []*v1.Pod
	for _, info := range plan {
		pods = append(pods, info.Pod)
	}
	return pods
}

// RestoreHolds plans the expected pods of each of some drivers, and sends a machine the answers. One that fails does not stop the others.
func (c Config) RestoreHolds(ctx context.Context, args *config.MusterArgs, drivers []gang.ID, send func(lifecycle.Event) lifecycle.Reply) (errs error) {
	for _, id := range drivers {
		if plan, ok := send(lifecycle.RestoreHolds{Gang: id}).(lifecycle.FindPlan); ok {
			outcome, err := c.Planner.Plan(ctx, Request(plan, c.Holds, args))
			send(lifecycle.HoldsPlanned{Gang: id, Plan: PodsOf(outcome.Plan)})
			errs = errors.Join(errs, err)
		}
	}
	return errs
}
