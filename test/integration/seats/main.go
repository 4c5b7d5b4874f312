// Command seats is somebody else's scheduler: Muster, and a plugin of their own.
package main

import (
	"context"
	"os"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-base/cli"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerapp "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"muster.dev/muster/pkg/app"
)

func main() {
	os.Exit(cli.Run(app.NewCommand(schedulerapp.WithPlugin("Seats", func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
		return &seats{nodeOf: map[string]string{}}, nil
	}))))
}

// seats limits a node to as many pods as its label says, and keeps a pod with
// the one that it follows.
type seats struct {
	mu     sync.Mutex
	nodeOf map[string]string
}

func (*seats) Name() string { return "Seats" }

func (s *seats) Filter(_ context.Context, _ fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	node := info.Node()
	free, _ := strconv.Atoi(node.Labels["seats"])
	for _, taken := range s.nodeOf {
		if taken == node.Name {
			free--
		}
	}
	if leader := pod.Annotations["follows"]; free <= 0 || leader != "" && s.nodeOf[leader] != node.Name {
		return fwk.NewStatus(fwk.Unschedulable, "node(s) had no seat")
	}
	return nil
}

func (s *seats) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodeOf[pod.Name] = node
	return nil
}

func (s *seats) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.nodeOf, pod.Name)
}
