// Command podlimit is a scheduler that embeds Muster, and adds a plugin of its own.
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
	os.Exit(cli.Run(app.NewCommand(schedulerapp.WithPlugin("PodLimit", func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
		return &podLimit{nodeOf: map[string]string{}}, nil
	}))))
}

// podLimit limits a node to as many pods as its label says, and keeps a pod with
// the one that it follows.
type podLimit struct {
	mu     sync.Mutex
	nodeOf map[string]string
}

func (*podLimit) Name() string { return "PodLimit" }

func (l *podLimit) Filter(_ context.Context, _ fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	node := info.Node()
	free, _ := strconv.Atoi(node.Labels["pod-limit"])
	for _, taken := range l.nodeOf {
		if taken == node.Name {
			free--
		}
	}
	if followed := pod.Annotations["follows"]; free <= 0 || followed != "" && l.nodeOf[followed] != node.Name {
		return fwk.NewStatus(fwk.Unschedulable, "node(s) were at their pod limit, or lacked the pod to follow")
	}
	return nil
}

func (l *podLimit) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nodeOf[pod.Name] = node
	return nil
}

func (l *podLimit) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.nodeOf, pod.Name)
}
