package usage

import (
	"context"
	"fmt"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/sources"
)

// KeyShare is the label or annotation of a Namespace that gives its weight.
const KeyShare = "muster.dev/share"

const (
	minWeight, maxWeight = 1e-6, 1e6
	// capacityTTL is for how long a cluster with the same number of nodes is taken to have the same capacity.
	capacityTTL = time.Second
)

// WeightOf returns that of a namespace. It is 1 if none is given, and also with an error.
func WeightOf(namespace *v1.Namespace) (float64, error) {
	value, err := sources.ValueOn(namespace, KeyShare)
	if value == "" || err != nil {
		return 1, err
	}
	if weight, err := strconv.ParseFloat(value, 64); err == nil && weight >= minWeight && weight <= maxWeight {
		return weight, nil
	}
	return 1, fmt.Errorf("%s is %.63q; it must be a number above 0 and at most %.0f", KeyShare, value, maxWeight)
}

// Weights returns those that are not 1.
func (m *Meter) Weights() map[string]float64 {
	weights := map[string]float64{}
	namespaces, _ := m.Namespaces.List(labels.Everything()) // A lister does not fail.
	for _, namespace := range namespaces {
		if weight, _ := WeightOf(namespace); weight != 1 { // The error is reported when the namespace changes.
			weights[namespace.Name] = weight
		}
	}
	return weights
}

// Tracker follows what each namespace uses, from one snapshot of the scheduler to the next. It looks only at the nodes that have changed.
type Tracker struct {
	*Meter
	order.Shares

	nodes      []trackedNode
	capacityAt time.Time
}

type trackedNode struct {
	generation int64
	pods       map[*v1.Pod]order.Amounts
}

// Update reports whether the Shares may have changed. It leaves their Weights to the caller.
func (t *Tracker) Update(ctx context.Context, infos []fwk.NodeInfo) (changed bool) {
	resized := len(infos) != len(t.nodes)
	for len(t.nodes) > len(infos) {
		t.track(&t.nodes[len(t.nodes)-1], nil)
		t.nodes = t.nodes[:len(t.nodes)-1]
	}
	t.nodes = append(t.nodes, make([]trackedNode, len(infos)-len(t.nodes))...)
	for i, info := range infos {
		if node := &t.nodes[i]; node.generation != info.GetGeneration() {
			node.generation, changed = info.GetGeneration(), true
			t.track(node, info.GetPods())
		}
	}
	if resized || time.Since(t.capacityAt) > capacityTTL {
		t.Shares.Capacity, t.capacityAt, changed = t.Meter.Capacity(t.Allocatable(ctx, nodesOf(infos))), time.Now(), true
	}
	return changed
}

func (t *Tracker) track(node *trackedNode, infos []fwk.PodInfo) {
	pods := make(map[*v1.Pod]order.Amounts, len(infos))
	for _, info := range infos {
		pod := info.GetPod()
		if pods[pod] = node.pods[pod]; pods[pod] == nil {
			pods[pod] = t.Requests(pod)
			t.Add(pod.Namespace, pods[pod], 1)
		}
	}
	for pod, amounts := range node.pods {
		if pods[pod] == nil {
			t.Add(pod.Namespace, amounts, -1)
		}
	}
	node.pods = pods
}

func nodesOf(infos []fwk.NodeInfo) []*v1.Node {
	nodes := make([]*v1.Node, len(infos))
	for i, info := range infos {
		nodes[i] = info.Node()
	}
	return nodes
}
