package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Request asks for room for a gang.
type Request struct {
	Tally   gang.Tally
	Pending []*v1.Pod
	// Held are pods of other gangs to leave room for.
	Held []*framework.PodInfo
	// Refused lists nodes on which a member has failed. They are used only if
	// there is no plan without them.
	Refused map[types.UID][]string
}

// Outcome is a plan, or the reason why there is none.
type Outcome struct {
	// Plan holds the chosen members with their nodes, in an order in which each
	// passes its Filters.
	Plan []*framework.PodInfo

	Wait gang.Wait
	// Refusers are the plugins that stood in the way, and Shapes one pod of each
	// shape. An event helps only if one of the former says so for one of the latter.
	Refusers sets.Set[string]
	Shapes   []*v1.Pod
}

// Planner plans gangs with the profiles of their members, by scheduler name.
type Planner map[string]*Profile

// Plan looks for room, and leaves the snapshot and the plugins as it found them.
func (p Planner) Plan(ctx context.Context, req Request) (Outcome, error) {
	outcome, err := p.search(ctx, req)
	if err == nil && outcome.Plan == nil && len(req.Refused) > 0 {
		req.Refused = nil
		return p.search(ctx, req)
	}
	return outcome, err
}

func (p Planner) search(ctx context.Context, req Request) (_ Outcome, err error) {
	lister := p[req.Pending[0].Spec.SchedulerName].SnapshotSharedLister()
	snapshot, ok := lister.(*cache.Snapshot)
	if !ok {
		return Outcome{}, fmt.Errorf("cannot try placements on a snapshot of type %T", lister)
	}
	v := &view{ctx: ctx, snapshot: snapshot, refusers: sets.New[string]()}
	for _, held := range req.Held {
		v.fail(snapshot.AssumePod(held))
	}
	defer func() {
		for _, held := range slices.Backward(req.Held) {
			v.fail(snapshot.ForgetPod(klog.FromContext(ctx), held.Pod))
		}
		err = errors.Join(err, v.err)
	}()

	if v.nodes, err = snapshot.List(); err != nil {
		return Outcome{}, err
	}
	if err := p.sortIntoShapes(v, req); err != nil {
		return Outcome{}, err
	}
	result := placement.Plan(v, v.describeShapes(), req.Tally.Need)
	if !result.Placed {
		return v.explain(req.Tally, result), nil
	}
	plan := make([]*framework.PodInfo, len(result.Steps))
	used := make([]int, len(v.shapes))
	for i, step := range result.Steps {
		plan[i] = onNode(v.shapes[step.Shape].pods[used[step.Shape]], v.nodes[step.Node].Node().Name)
		used[step.Shape]++
	}
	return Outcome{Plan: plan}, nil
}

func (p Planner) sortIntoShapes(v *view, req Request) error {
	antiAffinityNodes, err := v.snapshot.HavePodsWithRequiredAntiAffinityList()
	if err != nil {
		return err
	}
	selected := selectedLabels(req.Pending, antiAffinityNodes)
	byKey := map[string]*shape{}
	for _, pod := range req.Pending {
		profile := p[pod.Spec.SchedulerName]
		// A stale nomination would take room from the pod's own siblings.
		profile.DeleteNominatedPodIfExists(pod)
		v.repelled = v.repelled || len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0

		key := string(pod.UID)
		heldBack := profile.HoldsBack(v.ctx, pod)
		if !profile.opaque && heldBack.IsSuccess() {
			if key, err = shapeKey(pod, selected); err != nil {
				return err
			}
		}
		s := byKey[key]
		if s == nil {
			s = &shape{profile: profile, avoid: sets.New[string]()}
			if !heldBack.IsSuccess() {
				s.state, s.blocked = framework.NewCycleState(), heldBack
				v.note(heldBack)
			}
			byKey[key] = s
			v.shapes = append(v.shapes, s)
		}
		s.pods = append(s.pods, pod)
		s.avoid.Insert(req.Refused[pod.UID]...)
	}
	return nil
}

// describeShapes sizes each shape by its largest share of the largest node.
func (v *view) describeShapes() []placement.Shape {
	largest := map[v1.ResourceName]float64{}
	for _, node := range v.nodes {
		for name, quantity := range node.Node().Status.Allocatable {
			largest[name] = max(largest[name], quantity.AsApproximateFloat64())
		}
	}
	shapes := make([]placement.Shape, len(v.shapes))
	for i, s := range v.shapes {
		shapes[i] = placement.Shape{Count: len(s.pods), Sociable: sociable(s.next())}
		for name, quantity := range requests(s.next()) {
			if largest[name] > 0 {
				shapes[i].Size = max(shapes[i].Size, quantity.AsApproximateFloat64()/largest[name])
			}
		}
	}
	return shapes
}
