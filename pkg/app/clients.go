package app

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"

	"muster.dev/muster/pkg/lease"
	"muster.dev/muster/pkg/relist"
)

// mendPodInformer puts the scheduler's own informer of pods behind package relist.
func mendPodInformer(config *appconfig.Config, name *cache.InformerName) {
	pods := relist.Informer{SharedIndexInformer: config.InformerFactory.Core().V1().Pods().Informer()}
	config.InformerFactory = informers.NewSharedInformerFactoryWithOptions(config.Client, 0, informers.WithInformerName(name))
	config.InformerFactory.InformerFor(&v1.Pod{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return pods })
}

// trimNodes drops the managed fields of nodes, as kube-scheduler does for pods. No plugin reads them.
func trimNodes(config *appconfig.Config) error {
	return config.InformerFactory.Core().V1().Nodes().Informer().SetTransform(func(obj any) (any, error) {
		if node, ok := obj.(*v1.Node); ok {
			node.ManagedFields = nil
		}
		return obj, nil
	})
}

// fenceClients replaces the clients by ones that write only while the lease is held.
func fenceClients(ctx context.Context, config *appconfig.Config) error {
	fence := lease.NewFence(config.LeaderElection.Lock, config.LeaderElection.RenewDeadline)
	config.LeaderElection.Lock = fence
	config.KubeConfig = rest.CopyConfig(config.KubeConfig)
	config.KubeConfig.Wrap(fence.Guard)

	client, err := kubernetes.NewForConfig(rest.AddUserAgent(config.KubeConfig, "scheduler"))
	if err != nil {
		return err
	}
	eventClient, err := kubernetes.NewForConfig(config.KubeConfig)
	if err != nil {
		return err
	}
	config.EventBroadcaster.StartRecordingToSink(ctx.Done()) // The election keeps this one for its own Events.
	config.Client, config.EventBroadcaster = client, events.NewEventBroadcasterAdapterWithContext(ctx, eventClient)
	return nil
}

// takeOver returns what a replica must do between winning the lease and its first plan.
func takeOver(config *appconfig.Config, schedulerNames sets.Set[string]) func(context.Context) error {
	return func(ctx context.Context) error {
		if config.LeaderElection == nil {
			return nil // Its caches were filled after the last process had ended.
		}
		client, err := metadata.NewForConfig(config.KubeConfig)
		if err != nil {
			return err
		}
		for name := range schedulerNames {
			if err := lease.CatchUp(ctx, client, config.InformerFactory.Core().V1().Pods().Informer().GetStore(), name); err != nil {
				return err
			}
		}
		return nil
	}
}
