package muster

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"muster.dev/muster/internal/freeroom"
)

func (e *Engine) readNode(name string) fwk.NodeInfo {
	if node, err := e.scheduler.Cache.GetNode(name); err == nil && node.Node() != nil {
		return node
	}
	return nil
}

// roomCache tells a table of each node that it has changed.
type roomCache struct {
	cache.Cache
	table *freeroom.Table
}

// changing returns what must follow a change to a pod. The cache may know it on another node than the pod says.
func (c roomCache) changing(pod *v1.Pod) (changed func()) {
	known, err := c.GetPod(pod)
	return func() {
		if err == nil {
			c.table.NodeChanged(known.Spec.NodeName)
		}
		c.table.NodeChanged(pod.Spec.NodeName)
	}
}

func (c roomCache) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.table.NodeChanged(pod.Spec.NodeName)
	return c.Cache.AssumePod(logger, pod)
}

func (c roomCache) ForgetPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changing(pod)()
	return c.Cache.ForgetPod(logger, pod)
}

func (c roomCache) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changing(pod)()
	return c.Cache.RemoveAssumedPod(logger, pod)
}

func (c roomCache) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changing(pod)()
	return c.Cache.AddPod(logger, pod)
}

func (c roomCache) UpdatePod(logger klog.Logger, old, pod *v1.Pod) error {
	defer c.table.NodeChanged(pod.Spec.NodeName)
	return c.Cache.UpdatePod(logger, old, pod)
}

func (c roomCache) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.changing(pod)()
	return c.Cache.RemovePod(logger, pod)
}

func (c roomCache) AddNode(logger klog.Logger, node *v1.Node) {
	defer c.table.NodeChanged(node.Name)
	c.Cache.AddNode(logger, node)
}

func (c roomCache) UpdateNode(logger klog.Logger, old, node *v1.Node) {
	defer c.table.NodeChanged(node.Name)
	c.Cache.UpdateNode(logger, old, node)
}

func (c roomCache) RemoveNode(logger klog.Logger, node *v1.Node) error {
	defer c.table.NodeChanged(node.Name)
	return c.Cache.RemoveNode(logger, node)
}
