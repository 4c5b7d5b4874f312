package cli

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"muster.dev/muster/pkg/cli/forecast"
	"muster.dev/muster/pkg/cli/survey"
	"muster.dev/muster/pkg/gang"
)

// outlook is what a plan finds for a gang that wants room. Its maps count pods.
type outlook struct {
	// Nodes is where it would go, now or once the pods that it Preempts have left.
	Nodes    map[string]int `json:"nodes,omitempty"`
	Preempts map[string]int `json:"preempts,omitempty"`
	Blocked  string         `json:"blocked,omitempty"`

	// Users and Held are on the nodes that would suit it, and Ahead are the waiting gangs before it.
	Users map[string]int `json:"users,omitempty"`
	Held  map[string]int `json:"held,omitempty"`
	Ahead []string       `json:"ahead,omitempty"`

	// Growth would let it start, and so would the end of Awaited pods, which is declared for Until or later.
	Growth  *forecast.Growth `json:"growth,omitempty"`
	Awaited int              `json:"awaited,omitempty"`
	Until   *metav1.Time     `json:"until,omitempty"`
	// NoRoom tells a lack of room from a member that cannot run anywhere.
	NoRoom bool `json:"noRoom,omitempty"`
}

// lookAhead plans a gang that has a goal.
func lookAhead(ctx context.Context, f *forecast.Forecast, census *survey.Census, g *survey.Gang) (*outlook, error) {
	p, err := f.Plan(ctx, g)
	if err != nil {
		return nil, err
	}
	o := &outlook{
		Blocked: wording(p.Wait), NoRoom: p.Wait.Reason == gang.NoRoom,
		Nodes: nodesOf(p.Placed()), Preempts: usersOf(census, p.Gone(), g.Namespace),
	}
	if p.Plan != nil || !o.NoRoom {
		return o, nil
	}

	pods, held, err := f.Rivals(ctx, g)
	if err != nil {
		return nil, err
	}
	o.Users, o.Held = usersOf(census, competing(pods, g.Goal()), g.Namespace), map[string]int{}
	for _, h := range held {
		o.Held[survey.Mention(h.Gang, g.Namespace)+"'s "+string(h.Purpose)]++
	}
	for _, other := range census.Queue() {
		if survey.ByRank(other, g) < 0 {
			o.Ahead = append(o.Ahead, survey.Mention(other.ID, g.Namespace))
		}
	}
	growth, err := f.Grow(ctx, g)
	if err != nil {
		return nil, err
	}
	if growth.Nodes > 0 {
		o.Growth = &growth
	}
	room, err := f.Soonest(ctx, g)
	o.Awaited = room.Awaited
	if !room.Until.IsZero() {
		o.Until = &metav1.Time{Time: room.Until}
	}
	return o, err
}

func wording(w gang.Wait) string {
	if w.Figures != "" || w.IsZero() {
		return w.Figures
	}
	return w.Cause + "."
}

// competing leaves out the pods without accelerators, if the members ask for some and others have them.
func competing(pods, members []*v1.Pod) []*v1.Pod {
	accelerators := func(pod *v1.Pod) (names []v1.ResourceName) {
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
	rivals := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !wanted.HasAny(accelerators(pod)...) })
	if len(rivals) == 0 {
		return pods
	}
	return rivals
}

func nodesOf(pods []*v1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

func usersOf(census *survey.Census, pods []*v1.Pod, namespace string) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[survey.Mention(census.User(pod), namespace)]++
	}
	return counts
}
