package preemption

import (
	"errors"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Room is where a gang can start once some pods have terminated. It is never changed once it is made.
type Room struct {
	// Plan has the gang's members, with their nodes' names set.
	Plan []*v1.Pod
	// Awaited are the pods that must terminate first.
	Awaited []*v1.Pod
	// Chosen is when the awaited pods were selected.
	Chosen time.Time
	// present are the pods that were on the plan's nodes when it was made.
	present sets.Set[types.UID]
}

// Without returns the room with fewer pods to wait for, and whether it had any of those.
func (room Room) Without(pods sets.Set[types.UID]) (_ Room, changed bool) {
	before := len(room.Awaited)
	room.Awaited = slices.DeleteFunc(slices.Clone(room.Awaited), func(pod *v1.Pod) bool { return pods.Has(pod.UID) })
	return room, len(room.Awaited) < before
}

// MovedTo returns the room on the nodes where the gang is starting, for which it waits no longer.
func (room Room) MovedTo(plan []*v1.Pod) *Room {
	room.Plan, room.Awaited = plan, nil
	return &room
}

// withPlan keeps the room's plan if the new one only swaps members that are alike. Their holds then keep their age.
func (room Room) withPlan(cluster Cluster, plan []*v1.Pod) *Room {
	if !uidsOf(plan).Equal(uidsOf(room.Plan)) || !maps.Equal(usage(plan), usage(room.Plan)) {
		room.Plan = plan
	}
	room.present = sets.New[types.UID]()
	cluster.Pods(nodesOf(plan), func(pod *v1.Pod) bool {
		room.present.Insert(pod.UID)
		return false // Describing them would take longer.
	})
	return &room
}

// usage counts the pods of a plan by their node and their requests.
func usage(plan []*v1.Pod) map[[2]string]int {
	counts := map[[2]string]int{}
	for _, pod := range plan {
		asked := gang.DescribeResources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
		for _, claim := range pod.Spec.ResourceClaims {
			asked += claim.String()
		}
		counts[[2]string{pod.Spec.NodeName, asked}]++
	}
	return counts
}

func nodesOf(pods []*v1.Pod) sets.Set[string] {
	nodes := sets.New[string]()
	for _, pod := range pods {
		nodes.Insert(pod.Spec.NodeName)
	}
	return nodes
}

func uidsOf(pods []*v1.Pod) sets.Set[types.UID] {
	uids := make(sets.Set[types.UID], len(pods))
	for _, pod := range pods {
		uids.Insert(pod.UID)
	}
	return uids
}

// remaining returns the awaited pods that are still on their nodes.
func (room Room) remaining(cluster Cluster) []*Pod {
	awaited := uidsOf(room.Awaited)
	return cluster.Pods(nodesOf(room.Awaited), func(pod *v1.Pod) bool { return awaited.Has(pod.UID) })
}

// lateFrom returns from when an awaited pod is no longer counted on, or zero while it is being evicted.
func (room Room) lateFrom(p *Pod) time.Time {
	switch limit := room.Chosen.Add(MaxGracePeriod); {
	case p.DeletionTimestamp == nil && p.Evicted:
		return time.Time{}
	case p.DeletionTimestamp == nil:
		return room.Chosen // Its eviction has had no effect.
	case p.DeletionTimestamp.After(limit):
		return limit.Add(TerminationSlack)
	}
	return p.DeletionTimestamp.Add(TerminationSlack)
}

// planWithout returns the gang's plan for when some pods have gone, and the devices of earlier ones are free.
// It returns nil if there is none, or nothing to wait for.
func planWithout(cluster Cluster, pods []*Pod) (plan []*v1.Pod, err error) {
	dryRun, err := cluster.DryRun()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dryRun.Close()) }()
	if len(pods) == 0 && !dryRun.Releasing() {
		return nil, nil
	}
	gone := make([]*contention.Candidate, len(pods))
	for i, pod := range pods {
		gone[i] = dryRun.Candidate(pod)
	}
	if _, fits := dryRun.Without(gone); !fits {
		return nil, nil
	}
	return dryRun.Plan(), nil
}

// newcomers returns the pods that have come to the room's nodes since it was planned.
func (room Room) newcomers(cluster Cluster) []*Pod {
	return cluster.Pods(nodesOf(room.Plan), func(pod *v1.Pod) bool { return !room.present.Has(pod.UID) })
}

// hasReplacementAmong reports whether a victim was made to replace one of the room's. No hold keeps such a pod
// from being in the gang's way again from another node, as by using the same volume or upsetting a topology spread.
func (room Room) hasReplacementAmong(victims []Victim) bool {
	owners := sets.New[types.UID]()
	for _, pod := range room.Awaited {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			owners.Insert(owner.UID)
		}
	}
	chosen := room.Chosen.Truncate(time.Second) // The API counts in whole seconds.
	return slices.ContainsFunc(victims, func(v Victim) bool {
		owner := metav1.GetControllerOfNoCopy(v.Pod)
		return owner != nil && owners.Has(owner.UID) && !v.CreationTimestamp.Time.Before(chosen)
	})
}
