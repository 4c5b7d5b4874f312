package freeroom

import (
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/holds"
)

func cpus(n int) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// Package whatif holds the table against real plans.
func TestRememberedRefusalChangesNoAnswer(t *testing.T) {
	random, nodes := rand.New(rand.NewPCG(1, 0)), map[string]fwk.NodeInfo{}
	table := NewTable(func(name string) fwk.NodeInfo { return nodes[name] })
	var queries []Query
	for i := range 8 {
		shapes := []Shape{{Requests: map[v1.ResourceName]int64{v1.ResourceCPU: 1000 * (1 + int64(i%3))}, Count: 2 + i}}
		queries = append(queries, Query{Need: NewNeed(shapes, 2+i, []string{"", "rack"}[i%2]), Priority: int32(i / 4), Held: func(string) []holds.Hold { return nil }})
	}
	refusals, answers := make([]Refusal, len(queries)), map[bool]int{}
	for step := range 2000 {
		name := fmt.Sprint("n", random.IntN(6))
		pod := &v1.Pod{Spec: v1.PodSpec{
			Priority:   new(min(random.Int32N(12), 1)),
			Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpus(random.IntN(5))}}},
		}}
		if random.IntN(4) == 0 {
			pod.DeletionTimestamp = &metav1.Time{}
		}
		node := framework.NewNodeInfo(pod)
		node.SetNode(&v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": fmt.Sprint(random.IntN(2))}},
			Status:     v1.NodeStatus{Allocatable: cpus(4)},
		})
		if nodes[name] = node; random.IntN(10) == 0 {
			delete(nodes, name)
		}
		table.NodeChanged(name)

		i := random.IntN(len(queries))
		got, want := table.MayFit(queries[i], &refusals[i]), table.MayFit(queries[i], &Refusal{})
		if answers[want]++; got != want {
			t.Fatalf("step %d: query %d gets %t, and %t if nothing is remembered", step, i, got, want)
		}
	}
	if min(answers[true], answers[false]) < 200 {
		t.Errorf("the answers are %v, want many of each", answers)
	}
}
