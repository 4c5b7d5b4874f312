package cli

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// explanation is what a dry run finds for a gang that wants room. Its maps count pods.
type explanation struct {
	// Nodes is where it would go, now or once the pods that it Preempts have left.
	Nodes    map[string]int `json:"nodes,omitempty"`
	Preempts map[string]int `json:"preempts,omitempty"`
	Blocked  string         `json:"blocked,omitempty"`
	// Span says what those nodes lie in, if the network has a tree.
	Span string `json:"span,omitempty"`

	// Users and Held are the pods and the holds on the nodes that would suit it. Ahead are the waiting gangs before it that could use any of them.
	Users map[string]int `json:"users,omitempty"`
	Held  map[string]int `json:"held,omitempty"`
	Ahead []string       `json:"ahead,omitempty"`
	// Closed are the nodes that would suit it but for a cordon or a taint.
	Closed []dryrun.Closed `json:"closed,omitempty"`

	remedies `json:",inline"`
	// NoRoom tells a lack of room from a member that cannot run anywhere.
	NoRoom bool `json:"noRoom,omitempty"`
}

// explainer answers the questions of one command.
type explainer struct {
	dryRun  *dryrun.Scheduler
	gangSet *snapshot.GangSet
	// spent is the time that searches for remedies have taken.
	spent time.Duration
}

// explain plans a gang that has a goal, and if it does not fit, finds what is in its way and what would help.
func (x *explainer) explain(ctx context.Context, g *snapshot.Gang) (*explanation, error) {
	dryRun, gangSet := x.dryRun, x.gangSet
	p, err := dryRun.Plan(ctx, g)
	if err != nil {
		return nil, err
	}
	e := &explanation{
		Blocked: describeWait(p.Wait), NoRoom: p.Wait.Reason == gang.NoRoom,
		Nodes: nodesOf(p.Placed()), Preempts: usersOf(gangSet, p.Gone(), g.Namespace),
	}
	if p.Plan != nil {
		e.Span = dryRun.Span(ctx, slices.Concat(g.Members().PlacedPods(), p.Placed()))
	}
	if p.Plan != nil || !e.NoRoom {
		return e, nil
	}

	pods, held, err := dryRun.Competitors(ctx, g)
	if err != nil {
		return nil, err
	}
	e.Users, e.Held = map[string]int{}, map[string]int{}
	for _, pod := range competing(pods, g.Goal()) {
		user := snapshot.Mention(gangSet.User(pod), g.Namespace)
		if dryRun.HasPlaced(pod) {
			user += " once it starts"
		}
		e.Users[user]++
	}
	for _, h := range held {
		holder := "DaemonSets"
		if h.Purpose != contention.Daemon {
			holder = snapshot.Mention(h.Gang, g.Namespace) + "'s " + string(h.Purpose)
		}
		e.Held[holder]++
	}
	_, ahead := dryRun.Line(ctx).Of(g.ID)
	for _, id := range ahead {
		e.Ahead = append(e.Ahead, snapshot.Mention(id, g.Namespace))
	}
	if e.Closed, err = dryRun.ClosedTo(ctx, g); err != nil {
		return nil, err
	}
	return e, e.find(ctx, x, g, e.Closed)
}

// explainInTurn is like explain, once the gangs before this one have taken the room that is free now.
func (x *explainer) explainInTurn(ctx context.Context, g *snapshot.Gang) (*explanation, error) {
	e, err := x.explain(ctx, g)
	if err != nil || len(e.Nodes) == 0 || g.Activity() == lifecycle.Preempting {
		return e, err
	}
	for other := range x.dryRun.Turns(ctx) {
		if other == g {
			break
		}
		if _, err := x.dryRun.ServeAhead(ctx, other, g); err != nil {
			return nil, err
		}
	}
	return x.explain(ctx, g)
}

func describeWait(w gang.Wait) string {
	// That advice is in the scheduler's message, where it applies.
	if w = w.Without(gang.AdviceNodeSelector); w.Figures != "" || w.IsZero() {
		return w.Figures
	}
	return w.Cause + "."
}

// anyDevice stands for all that pods get through DRA.
const anyDevice v1.ResourceName = resourcev1.GroupName

// competing leaves out the pods without accelerators, if the members ask for some and others have them.
func competing(pods, members []*v1.Pod) []*v1.Pod {
	accelerators := func(pod *v1.Pod) (names []v1.ResourceName) {
		if len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil {
			names = append(names, anyDevice)
		}
		for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
			if v1helper.IsExtendedResourceName(name) && !amount.IsZero() {
				names = append(names, name)
			}
		}
		return names
	}
	wanted := sets.New[v1.ResourceName]()
	for _, pod := range members {
		wanted.Insert(accelerators(pod)...)
	}
	competitors := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !wanted.HasAny(accelerators(pod)...) })
	if len(competitors) == 0 {
		return pods
	}
	return competitors
}

func nodesOf(pods []*v1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

func usersOf(gangSet *snapshot.GangSet, pods []*v1.Pod, namespace string) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[snapshot.Mention(gangSet.User(pod), namespace)]++
	}
	return counts
}
