package whatif

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

// Request asks for room for the goal of a gang.
type Request struct {
	Tally gang.Tally
	// Pending are the members of the goal.
	Pending []*v1.Pod
	// Held is the room that the gang must leave free.
	Held []holds.Hold
	// Refused lists nodes on which a member has failed. They are used only if
	// there is no plan without them.
	Refused map[types.UID][]string
	// Budget is the search's, in steps.
	Budget int
	Resume placement.Cursor

	// devices, unless nil, is the view that the plans of a dry run share.
	devices *devices.View
	shared  *cycleBudget
	// closed are nodes that no member may use.
	closed []string
}

// Outcome is a plan, or the reason why there is none.
type Outcome struct {
	Verdict placement.Verdict
	// Plan holds the chosen members with their nodes, in an order in which each
	// passes its Filters.
	Plan   []*framework.PodInfo
	Claims map[types.UID]claims.Use
	// Span says what the gang will lie in, as in "2 racks in 1 block", if the network has a tree.
	Span string

	Wait gang.Wait
	// ExpectedDevices counts, by class, the devices that the placeholders would claim.
	ExpectedDevices v1.ResourceList
	// Rest, unless zero, is the Request.Resume with which to go on searching.
	Rest placement.Cursor
	// Stale are device claims that are allocated for members that will not start.
	Stale []*resourcev1.ResourceClaim
	// Refusers are the unschedulable plugins: those that refused a member something. Shapes has one pod of
	// each shape. An event can help the gang only if a queueing hint of one of these plugins says so for
	// one of these pods.
	Refusers sets.Set[string]
	Shapes   []*v1.Pod
	// Need is what must be free before another plan can succeed.
	Need freeroom.Need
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

func (p Planner) search(ctx context.Context, req Request) (outcome Outcome, err error) {
	err = p.withModel(ctx, req, func(m *model) {
		result := m.search(req)
		if result.Verdict == placement.Placed && !m.allocatorAgrees(result.Steps) {
			result = m.search(req)
		}
		if m.err != nil {
			return
		}
		if result.Verdict != placement.Placed {
			outcome = m.explain(result)
			outcome.Wait = m.adviseOptOut(outcome.Wait, req.Tally)
			outcome.Need = m.need(req.Tally.Goal)
			outcome.Stale = append(m.claims.Stale(req.Pending, m.lacksDevices), m.leftovers...)
			return
		}
		outcome.Plan = m.assign(result.Steps)
		pods, members := make([]*v1.Pod, len(outcome.Plan)), m.siblings
		for i, planned := range outcome.Plan {
			pods[i] = m.pods[planned.Pod.UID]
			if _, isMember := m.ranks[planned.Pod.UID]; isMember {
				members = append(members, planned)
			}
		}
		outcome.Claims, outcome.Span = m.claims.Uses(pods), m.network.Span(members)
	})
	return outcome, err
}

// UpdateSnapshot is for a plan outside a scheduling cycle, on the scheduling goroutine. All profiles share one snapshot.
func (p Planner) UpdateSnapshot(ctx context.Context, from cache.Cache) error {
	for _, profile := range p {
		if snapshot, ok := profile.SnapshotSharedLister().(*cache.Snapshot); ok {
			return from.UpdateSnapshot(klog.FromContext(ctx), snapshot)
		}
	}
	return errors.New("no profile has a snapshot to plan on")
}

// CurrentNodes is like UpdateSnapshot, and returns the snapshot's nodes.
func (p Planner) CurrentNodes(ctx context.Context, from cache.Cache) ([]fwk.NodeInfo, error) {
	if err := p.UpdateSnapshot(ctx, from); err != nil {
		return nil, err
	}
	for _, profile := range p {
		return profile.SnapshotSharedLister().NodeInfos().List()
	}
	return nil, nil
}

func (p Planner) profile(req Request) *Profile { return p[req.Pending[0].Spec.SchedulerName] }

// withModel calls use while the held pods are on their nodes.
func (p Planner) withModel(ctx context.Context, req Request, use func(*model)) (err error) {
	profile := p.profile(req)
	snapshot, ok := profile.SnapshotSharedLister().(*cache.Snapshot)
	if !ok {
		return fmt.Errorf("cannot try placements on a snapshot of type %T", profile.SnapshotSharedLister())
	}
	v := &view{
		ctx: ctx, snapshot: snapshot, network: profile.currentNetwork(ctx), unschedulablePlugins: sets.New[string](), holdsWithVolumes: map[string]holds.Hold{},
		claims: profile.claims.States(req.Pending), trialUsers: map[claims.Claim]int{},
	}
	v.assumeHeld(profile, req)
	stepsBefore := (&view{devices: req.devices}).Steps() // The plans of a dry run share their count of the allocator's calls.
	defer func() {
		req.shared.spend(v.Steps()-stepsBefore, v.backtracked)
		v.forgetHeld()
		err = errors.Join(err, v.err)
	}()
	m, err := p.model(v, req)
	if err == nil {
		use(m)
	}
	return err
}

// assign picks a member for each step of a plan.
func (m *model) assign(steps []placement.Step) []*framework.PodInfo {
	plan := make([]*framework.PodInfo, len(steps))
	for i, step := range steps {
		plan[i] = m.shapes[step.Lot.Shape].onNode(m.members[step.Lot][step.Member], m.nodes[step.Node].Node().Name)
	}
	return plan
}
