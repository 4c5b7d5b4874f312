// Package watch caches API resources that a cluster may or may not serve.
package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// probeInterval is how often a missing resource is looked for, once a pod has named it.
const probeInterval = 500 * time.Millisecond

// ErrNotFound means that the resource is served and has no such object.
var ErrNotFound = errors.New("does not exist")

// Key names an object, or with an empty name every object of a resource.
type Key struct {
	Resource schema.GroupResource
	cache.ObjectName
}

// KeyOf returns the key of an object.
func KeyOf(resource schema.GroupResource, namespace, name string) Key {
	return Key{Resource: resource, ObjectName: cache.NewObjectName(namespace, name)}
}

// Resource is a cache of objects of type T. It starts without the resource,
// picks it up when it is installed, and survives its removal.
type Resource[T any] struct {
	client   dynamic.Interface
	resource schema.GroupVersionResource
	changed  func(Key)

	// state is nil until the first attempt to list the resource has ended.
	state atomic.Pointer[state]
	// wanted is closed by the first lookup. Until then a missing resource costs nothing.
	wanted chan struct{}
	want   func()
}

// state holds either a synced store or the reason why there is none.
type state struct {
	store cache.Store
	err   error
}

// Start begins to cache a resource. It calls changed when an object comes or
// goes, or has a new spec, labels, annotations or owners.
func Start[T any](ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, changed func(Key)) *Resource[T] {
	r := &Resource[T]{client: client, resource: resource, changed: changed, wanted: make(chan struct{})}
	r.want = sync.OnceFunc(func() { close(r.wanted) })
	go r.run(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("resource", resource.GroupResource())))
	return r
}

// HasSynced reports whether the resource has been listed, or found unavailable.
func (r *Resource[T]) HasSynced() bool { return r.state.Load() != nil }

// Key returns the key under which changes to an object are reported.
func (r *Resource[T]) Key(namespace, name string) Key {
	return KeyOf(r.resource.GroupResource(), namespace, name)
}

// Get returns a cached object. An object that is being deleted counts as gone.
// The error completes a sentence that starts with the object's name.
func (r *Resource[T]) Get(namespace, name string) (*T, Revision, error) {
	r.want()
	s := r.state.Load()
	if s == nil {
		return nil, "", errors.New("has not been read yet")
	}
	if s.err != nil {
		return nil, "", s.err
	}
	item, found, err := s.store.GetByKey(cache.NewObjectName(namespace, name).String())
	if err != nil {
		return nil, "", fmt.Errorf("cannot be read: %w", err)
	}
	if !found {
		return nil, "", ErrNotFound
	}
	e := item.(*entry[T])
	return e.object, e.revision, e.err
}

// Live reads an object's revision from the API server, past the cache.
func (r *Resource[T]) Live(ctx context.Context, namespace, name string) (Revision, error) {
	object, err := r.client.Resource(r.resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return revisionOf(object), nil
}

func (r *Resource[T]) run(ctx context.Context) {
	for {
		_, err := r.client.Resource(r.resource).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil {
			err = r.follow(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		r.unavailable(ctx, err)
		select {
		case <-ctx.Done():
		case <-r.wanted:
			time.Sleep(probeInterval)
		}
	}
}

// follow runs an informer until the resource is withdrawn, and returns why it was.
func (r *Resource[T]) follow(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	informer := dynamicinformer.NewFilteredDynamicInformer(r.client, r.resource, metav1.NamespaceAll, 0, cache.Indexers{}, nil).Informer()
	_, err := informer.AddEventHandler(Handler(r.resource.GroupResource(), r.changed, func(old, cur *entry[T]) bool {
		return old.revision != cur.revision || !sameKeys(old, cur)
	}))
	err = errors.Join(err, informer.SetTransform(decode[T]),
		informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				stop(err)
				return
			}
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}))
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)

	if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		klog.FromContext(ctx).Info("Watching an optional resource")
		r.publish(&state{store: informer.GetStore()})
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (r *Resource[T]) unavailable(ctx context.Context, cause error) {
	err := fmt.Errorf("cannot be read: %w", cause)
	if apierrors.IsNotFound(cause) {
		err = fmt.Errorf("cannot exist: this cluster does not serve %s in %s", r.resource.Resource, r.resource.GroupVersion())
	}
	if s := r.state.Load(); s == nil || s.err == nil || s.err.Error() != err.Error() {
		klog.FromContext(ctx).Info("Running without an optional resource", "cause", cause)
		r.publish(&state{err: err})
	}
}

func (r *Resource[T]) publish(s *state) {
	r.state.Store(s)
	r.changed(Key{Resource: r.resource.GroupResource()})
}
