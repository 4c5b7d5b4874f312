package simcluster

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// ID returns that of the pod's gang, or its own if it has none.
func (p *Pod) ID() gang.ID {
	if p.Workload.Min == 0 {
		return sources.PodID(p.Pod)
	}
	return p.Workload.Gang()
}

func amountsOf(pod *v1.Pod) order.Amounts { return order.Amounts{string(GPU): GPUsOf(pod)} }

// Line estimates the start of all that waits for room.
func (c *Cluster) Line() estimate.Line {
	cluster := estimate.Cluster{Now: c.now, Args: c.args, Requests: amountsOf, Shares: c.Shares, Waiting: c.machine.Waiting(c.now)}
	for i, node := range c.nodes {
		api := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: v1.NodeSpec{Unschedulable: node.Cordoned}}
		cluster.Nodes = append(cluster.Nodes, estimate.Node{Node: api, Allocatable: order.Amounts{string(GPU): node.GPUs}})
		for _, p := range node.Pods {
			ends := gangindex.DeclaredEnd(p.Pod, p.Workload.Lifespan())
			cluster.Running = append(cluster.Running, estimate.Running{Work: p.ID(), Node: i, Takes: amountsOf(p.Pod), Ends: ends})
		}
	}
	for _, p := range c.queue.unschedulable {
		if p.Workload.Min == 0 && p.IsPending() {
			cluster.Waiting = append(cluster.Waiting, estimate.Waiting{
				ID: p.ID(), Rank: c.rankOf(p), Goal: &gang.Goal{Members: []types.UID{p.UID}, Need: 1}, Pods: []*v1.Pod{p.Pod}, Lifespan: p.Workload.Lifespan(), Refused: true,
			})
		}
	}
	return estimate.New(cluster)
}
