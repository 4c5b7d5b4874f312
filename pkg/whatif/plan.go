package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Request asks for room for the goal of a gang.
type Request struct {
	Tally gang.Tally
	// Pending are the members of the goal.
	Pending []*v1.Pod
	// Held are pods of other gangs to leave room for.
	Held []*framework.PodInfo
	// Refused lists nodes on which a member has failed. They are used only if
	// there is no plan without them.
	Refused map[types.UID][]string
	// Budget is the search's, in steps.
	Budget int
	Resume placement.Cursor
}

// Outcome is a plan, or the reason why there is none.
type Outcome struct {
	Verdict placement.Verdict
	// Plan holds the chosen members with their nodes, in an order in which each
	// passes its Filters.
	Plan   []*framework.PodInfo
	Claims map[types.UID]claims.Use

	Wait gang.Wait
	// Rest, unless zero, is where the search is to go on.
	Rest placement.Cursor
	// Stale are device claims that are allocated for members that will not start.
	Stale []*resourcev1.ResourceClaim
	// Refusers are the plugins that stood in the way, and Shapes one pod of each
	// shape. An event helps only if one of the former says so for one of the latter.
	Refusers sets.Set[string]
	Shapes   []*v1.Pod
}

// Planner plans gangs with the profiles of their members, by scheduler name.
type Planner map[string]*Profile

// Plan looks for room, and leaves the snapshot and the plugins as it found them.
func (p Planner) Plan(ctx context.Context, req Request) (Outcome, error) {
	if len(req.Refused) > 0 {
		req.Budget /= 2
		if outcome, err := p.search(ctx, req); err != nil || outcome.Plan != nil {
			return outcome, err
		}
		req.Refused = nil
	}
	return p.search(ctx, req)
}

func (p Planner) search(ctx context.Context, req Request) (_ Outcome, err error) {
	profile := p[req.Pending[0].Spec.SchedulerName]
	snapshot, ok := profile.SnapshotSharedLister().(*cache.Snapshot)
	if !ok {
		return Outcome{}, fmt.Errorf("cannot try placements on a snapshot of type %T", profile.SnapshotSharedLister())
	}
	v := &view{
		ctx: ctx, snapshot: snapshot, refusers: sets.New[string](), claimed: sets.New[string](),
		claims: profile.claims.Survey(req.Pending), begun: map[claims.Claim]int{}, shared: framework.NewCycleState(),
	}
	// A hold may outlast its node for a moment, and plugins expect a pod's node to exist.
	req.Held = slices.DeleteFunc(slices.Clone(req.Held), func(held *framework.PodInfo) bool {
		_, err := snapshot.Get(held.Pod.Spec.NodeName)
		return err != nil
	})
	for _, held := range req.Held {
		v.fail(snapshot.AssumePod(held))
		if claims.Any(held.Pod) {
			v.claimed.Insert(held.Pod.Spec.NodeName)
		}
	}
	defer func() {
		for _, held := range slices.Backward(req.Held) {
			v.fail(snapshot.ForgetPod(klog.FromContext(ctx), held.Pod))
		}
		err = errors.Join(err, v.err)
	}()

	m, err := p.model(v, req)
	if err != nil {
		return Outcome{}, err
	}
	result := placement.Plan(v, m.Problem)
	if result.Verdict != placement.Placed {
		outcome := m.explain(result)
		outcome.Stale = v.claims.Stale(req.Pending, outcome.Refusers.Has(names.DynamicResources))
		return outcome, nil
	}
	outcome := Outcome{Plan: make([]*framework.PodInfo, len(result.Steps))}
	pods := make([]*v1.Pod, len(result.Steps))
	for i, step := range result.Steps {
		pods[i], m.members[step.Lot] = m.members[step.Lot][0], m.members[step.Lot][1:]
		outcome.Plan[i] = onNode(pods[i], v.nodes[step.Node].Node().Name)
	}
	outcome.Claims = v.claims.Uses(pods)
	return outcome, nil
}
