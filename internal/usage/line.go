package usage

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
)

// Cluster is what the scheduler, or kubectl muster, knows of one.
type Cluster struct {
	Nodes   []fwk.NodeInfo
	Holds   *holds.Ledger
	Resolve func(*v1.Pod) sources.Resolution
	// Waiting are the gangs that need room, and the pods that PlainWaiting has returned.
	Waiting []estimate.Waiting
}

// PlainWaiting returns those of some pods that have no gang, and that Muster is to place.
func PlainWaiting(pods []*v1.Pod, resolve func(*v1.Pod) sources.Resolution, o order.Order, now time.Time) (waiting []estimate.Waiting) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
			continue
		}
		if r := resolve(pod); r.Ours && !r.Member {
			_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
			waiting = append(waiting, estimate.Waiting{
				ID: sources.PodID(pod), Rank: o.OfPod(pod, r.Lifespan, now), Goal: &gang.Goal{Members: []types.UID{pod.UID}, Need: 1}, Pods: []*v1.Pod{pod},
				Lifespan: r.Lifespan, Queued: r.Queued, Refused: scheduled != nil,
			})
		}
	}
	// Those of one second have the same rank, and their places must not change from one estimate to the next.
	slices.SortFunc(waiting, func(a, b estimate.Waiting) int {
		return cmp.Or(cmp.Compare(len(a.ID.Name), len(b.ID.Name)), cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(a.ID.UID, b.ID.UID))
	})
	return waiting
}

// Line estimates the start of all that waits.
func (m *Meter) Line(ctx context.Context, c Cluster, now time.Time) estimate.Line {
	cluster := estimate.Cluster{Now: now, Args: m.Args, Requests: m.Requests, Waiting: c.Waiting}
	allocatable := m.Allocatable(ctx, nodesOf(c.Nodes))
	for i, info := range c.Nodes {
		cluster.Nodes = append(cluster.Nodes, estimate.Node{Node: info.Node(), Allocatable: allocatable[i]})
		for _, pod := range podsOn(info, c.Holds) {
			r := c.Resolve(pod)
			cluster.Running = append(cluster.Running, estimate.Running{Work: workOf(pod, r), Node: i, Takes: m.Requests(pod), Ends: endOf(pod, r.Lifespan, now)})
		}
	}
	if (order.Order{Queue: m.Args.Queue}).IsFair() {
		cluster.Shares = order.Shares{Capacity: m.Capacity(allocatable), Weights: m.Weights()}
	}
	return estimate.New(cluster)
}

// podsOn includes those that are about to come. The room of a gang that waits is left to the estimate.
func podsOn(node fwk.NodeInfo, ledger *holds.Ledger) (pods []*v1.Pod) {
	for _, info := range node.GetPods() {
		pods = append(pods, info.GetPod())
	}
	for _, h := range ledger.Of(node.Node().Name) {
		isThere := slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.UID == h.Pod.Pod.UID })
		if !h.Purpose.IsForWaitingGang() && !isThere {
			pods = append(pods, h.Pod.Pod)
		}
	}
	return pods
}

func workOf(pod *v1.Pod, r sources.Resolution) gang.ID {
	if r.Member {
		return r.Declaration.Gang
	}
	return gang.ID{Ref: sources.ControllerOrSelf(pod)}
}

// endOf returns zero for a pod that declares no end.
func endOf(pod *v1.Pod, lifespan gang.Lifespan, now time.Time) time.Time {
	if pod.DeletionTimestamp != nil {
		return pod.DeletionTimestamp.Time
	}
	return lifespan.End(gangindex.StartTimeAt(pod, now))
}
