package muster

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/autoscaler"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources/watch"
)

var nodePools = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}

// autoscaling is what an Engine has only if autoscaling.mode is Enabled.
type autoscaling struct {
	*autoscaler.Placeholders
	*autoscaler.Nodes
}

// newAutoscaling returns nil if autoscaling is disabled.
func (e *Engine) newAutoscaling() *autoscaling {
	args := e.config.Args.Autoscaling
	if args.Mode != config.Enabled {
		return nil
	}
	refused := func(id gang.ID, err error) { e.coordinator.PlaceholdersRefused(id, err) }
	return &autoscaling{
		Placeholders: autoscaler.NewPlaceholders(e.config.Client, args.Namespace, refused),
		Nodes:        autoscaler.NewNodes(e.config.Client, e.config.Informers.Core().V1().Nodes()),
	}
}

// runAutoscaling is for the leader.
func (e *Engine) runAutoscaling(ctx context.Context) error {
	if e.autoscaling == nil {
		return nil
	}
	if e.config.Dynamic != nil {
		watch.Start[metav1.PartialObjectMetadata](ctx, e.config.Dynamic, nodePools, func(watch.Key) { e.coordinator.PoolsChanged() })
	}
	go e.autoscaling.Placeholders.Run(ctx)
	return e.autoscaling.Nodes.Run(ctx)
}

// rentedIdle counts the free accelerators that are held for gangs that have not started, on nodes that the autoscaler must keep.
func (e *Engine) rentedIdle() accelerator.Amounts {
	idle := accelerator.Amounts{}
	if e.autoscaling == nil {
		return idle
	}
	byNode := e.holds.ByNode()
	for i := range byNode {
		byNode[i] = slices.DeleteFunc(byNode[i], func(h holds.Hold) bool { return !h.Purpose.IsForWaitingGang() })
	}
	for use, amount := range e.idle(byNode...) {
		if name := string(use.Resource); e.meter.IsAccelerator(name) {
			idle[name] += int64(amount)
		}
	}
	return idle
}

// runBindPlugins binds a member. The API server copies a Binding's annotations to its pod, which saves a
// write, but DefaultBinder sends none. So Muster takes its place for a member that needs some.
func (p *Plugin) runBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, assignment *coordinator.Assignment, tally gang.Tally) *fwk.Status {
	var annotations map[string]string
	if p.autoscaling != nil && !tally.HasMinimum && p.framework.ListPlugins().Bind.Enabled[1].Name == names.DefaultBinder {
		annotations = autoscaler.Protection(cmp.Or(p.pending(pod), pod), tally.Declaration)
	}
	if len(annotations) == 0 {
		return p.framework.RunBindPlugins(ctx, state, pod, assignment.Node())
	}
	return fwk.AsStatus(util.BindPod(ctx, p.config.Client, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Annotations: annotations},
		Target:     v1.ObjectReference{Kind: "Node", Name: assignment.Node()},
	}))
}
