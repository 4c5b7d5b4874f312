package preemption

import (
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/contention"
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

func (room Room) withPlan(cluster Cluster, plan []*v1.Pod) *Room {
	room.Plan, room.present = plan, sets.New[types.UID]()
	cluster.Pods(nodesOf(plan), func(pod *v1.Pod) bool {
		room.present.Insert(pod.UID)
		return false // Describing them would take longer.
	})
	return &room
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

// planWithout returns the gang's plan for when some pods have gone, or nil.
func planWithout(cluster Cluster, pods []*Pod) (plan []*v1.Pod, err error) {
	dryRun, err := cluster.DryRun()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dryRun.Close()) }()
	gone := make([]*contention.Candidate, len(pods))
	for i, pod := range pods {
		gone[i] = dryRun.Candidate(pod)
	}
	if _, fits := dryRun.Without(gone); !fits {
		return nil, nil
	}
	return dryRun.Plan(), nil
}

// wasEntered reports whether a pod has come to the room's nodes that may do so again after the next
// eviction. One of ours with a higher priority does not count: the room was its to take.
func (room Room) wasEntered(cluster Cluster, priority int32) bool {
	newcomers := cluster.Pods(nodesOf(room.Plan), func(pod *v1.Pod) bool { return !room.present.Has(pod.UID) })
	return slices.ContainsFunc(newcomers, func(p *Pod) bool { return !p.Ours || p.priority() <= priority })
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
