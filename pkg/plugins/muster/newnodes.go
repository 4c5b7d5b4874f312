package muster

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/daemons"
	"muster.dev/muster/internal/provision"
	"muster.dev/muster/pkg/sources/watch"
)

// watchDaemonSets has room held for their pods on new nodes. Under a role from an earlier release it finds none.
func (e *Engine) watchDaemonSets(ctx context.Context) {
	e.daemons = &daemons.Keeper{Ledger: &e.holds, PodsOn: e.podsOn, Freed: adapter{ctx, e}.RoomFreed, DaemonSets: func() []*appsv1.DaemonSet {
		if e.daemonSets == nil {
			return nil
		}
		return e.daemonSets.Cached()
	}}
	if e.config.Dynamic != nil {
		e.daemonSets = watch.Start[appsv1.DaemonSet](ctx, e.config.Dynamic, appsv1.SchemeGroupVersion.WithResource("daemonsets"), func(watch.Key) { e.daemons.SyncAll() })
	}
}

func (e *Engine) podsOn(node string) []*v1.Pod {
	if info, err := e.scheduler.Cache.GetNode(node); err == nil {
		return daemons.PodsOf(info)
	}
	return nil
}

// changeNode is called before the scheduler's cache shows a node, or changes to one, and its result afterwards. The old node may be nil.
//
// A gang that waits for nodes holds a new one only once it has been planned again. So it is woken here, and any
// pod whose cycle could see the node before that goes back to the queue.
func (e *Engine) changeNode(logger klog.Logger, old, node *v1.Node, changes ...fwk.ClusterEvent) (done func()) {
	e.daemons.NodeChanged(node)
	now := time.Now()
	isStarting := provision.IsStarting(node, now)
	if isStarting {
		e.coordinator.NodeStarting()
	}
	if e.autoscaling == nil && !isStarting && (old == nil || !provision.IsStarting(old, now)) {
		return func() {}
	}
	woken := e.coordinator.Freeing()
	e.nodeCame.Store(true)
	return func() {
		defer woken()
		for _, change := range changes {
			e.queue.Admit(logger, gatekeeper{e}.Woken(logger, change, old, node))
		}
	}
}
