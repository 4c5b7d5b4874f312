// Package snapshot reads a cluster, and finds its gangs with the scheduler's own sources and gang index.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/pkg/app"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// Cluster is what the caller can see of a cluster.
type Cluster struct {
	Rules app.Rules
	// Lens is the read-only view that all clients here go through.
	Lens      *readonly.View
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory

	// ctx ends the informers. Its cause says if the API server was lost.
	ctx context.Context
	// timeout, unless zero, bounds each wait for informers, which would otherwise retry a failed list for ever.
	timeout time.Duration
	chain   *sources.Chain
	pods    []cache.SharedIndexInformer
	changed chan struct{}
}

// Open reads the pods, and the objects that declare gangs. Its informers run until the context ends.
func Open(ctx context.Context, config *rest.Config, rules app.Rules, options readonly.Options) (*Cluster, error) {
	ctx, fail := context.WithCancelCause(ctx)
	c := &Cluster{Rules: rules, Lens: readonly.New(options, fail), ctx: ctx, timeout: config.Timeout, changed: make(chan struct{}, 1)}

	typed := c.Lens.Required(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	client, clientErr := kubernetes.NewForConfig(typed)
	dynamicClient, dynamicErr := dynamic.NewForConfig(c.Lens.Optional(config))
	if err := errors.Join(clientErr, dynamicErr); err != nil {
		return nil, err
	}
	c.Client, c.Informers = client, scheduler.NewInformerFactory(client, 0, nil)

	var err error
	env := sources.Env{Dynamic: dynamicClient, Informers: c.Informers, Changed: func(watch.Key) { c.signalChange() }}
	if c.chain, err = sources.NewChain(ctx, env, c.Ours, rules.Sources...); err != nil {
		return nil, err
	}
	// The scheduler's informer hides the pods that have succeeded, which still count.
	succeeded := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase=" + string(v1.PodSucceeded)
	})
	c.pods = []cache.SharedIndexInformer{c.Informers.Core().V1().Pods().Informer(), succeeded}
	for _, pods := range c.pods {
		if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { c.signalChange() }, UpdateFunc: func(_, _ any) { c.signalChange() }, DeleteFunc: func(any) { c.signalChange() },
		}); err != nil {
			return nil, err
		}
	}
	go succeeded.RunWithContext(ctx)
	if err := c.Sync(c.chain.HasSynced, succeeded.HasSynced); err != nil {
		return nil, err
	}
	if unread, refused := c.Lens.Unreadable()[v1.Resource("pods")]; refused && !unread.Elsewhere {
		return nil, unread.Err
	}
	return c, nil
}

// Ours reports whether a pod asks for Muster.
func (c *Cluster) Ours(pod *v1.Pod) bool { return c.Rules.SchedulerNames.Has(pod.Spec.SchedulerName) }

// Resolve says which gang a pod belongs to, if any.
func (c *Cluster) Resolve(pod *v1.Pod) sources.Resolution { return c.chain.Resolve(pod) }

// Sync starts the informers that have been asked for, and waits until they and the given ones have synced.
func (c *Cluster) Sync(more ...cache.InformerSynced) error {
	c.Informers.StartWithContext(c.ctx)
	ctx := c.ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("the cluster could not be read within %s; --request-timeout allows longer, and -v=2 shows what fails", c.timeout))
		defer cancel()
	}
	c.Informers.WaitForCacheSyncWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), more...)
	return context.Cause(ctx)
}

func (c *Cluster) signalChange() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// AwaitChange returns once a pod, or an object that declares gangs, has changed.
func (c *Cluster) AwaitChange() error {
	select {
	case <-c.changed:
	case <-c.ctx.Done():
	}
	return context.Cause(c.ctx)
}

// Pods returns the pods that have not failed, by namespace and name.
func (c *Cluster) Pods() []*v1.Pod {
	var pods []*v1.Pod
	for _, informer := range c.pods {
		for _, item := range informer.GetStore().List() {
			pods = append(pods, item.(*v1.Pod))
		}
	}
	slices.SortStableFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}
