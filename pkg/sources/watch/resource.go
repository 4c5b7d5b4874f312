// Package watch caches API resources that a cluster may or may not serve.
package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/apicall"
)

const (
	// probeInterval is how often a missing resource is looked for, once a pod has named it.
	probeInterval = 500 * time.Millisecond
	// retryInterval is how often a resource that cannot be read is tried again, until a pod names it.
	retryInterval = 10 * time.Second
)

// ErrNotFound means that the resource is served and has no such object.
var ErrNotFound = errors.New("does not exist")

// ErrDeleting comes with an object that is being deleted.
var ErrDeleting = errors.New("is being deleted")

// ErrInvalid is wrapped by the error of an object that is malformed, or past a limit.
var ErrInvalid = errors.New("is invalid")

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
	settings

	// state is nil until the first attempt to list the resource has ended.
	state atomic.Pointer[state]
	// wanted is closed by the first lookup. Until then a missing resource costs nothing.
	wanted chan struct{}
	want   func()
}

// state holds either a synced store or the reason why there is none.
type state struct {
	store   cache.Indexer
	version string
	err     error
}

// Start begins to cache a resource. It calls changed when an object comes or
// goes, or has a new spec, labels, annotations or owners.
func Start[T any](ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, changed func(Key), options ...Option) *Resource[T] {
	r := &Resource[T]{client: client, resource: resource, changed: changed, wanted: make(chan struct{})}
	r.versions = []version{{name: resource.Version}}
	for _, option := range options {
		option(&r.settings)
	}
	r.want = sync.OnceFunc(func() { close(r.wanted) })
	go r.run(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("resource", resource.GroupResource())))
	return r
}

// HasSynced reports whether the resource has been listed, or found unavailable.
func (r *Resource[T]) HasSynced() bool { return r.state.Load() != nil }

// Version returns the version that is being read, or else the preferred one.
func (r *Resource[T]) Version() string {
	if s := r.state.Load(); s != nil && s.err == nil {
		return s.version
	}
	return r.resource.Version
}

func (r *Resource[T]) in(version string) schema.GroupVersionResource {
	return r.resource.GroupResource().WithVersion(version)
}

// ControlledBy returns the name of an object that has the given controller, or
// "", and the key under which a change to that is reported.
func (r *Resource[T]) ControlledBy(namespace string, controller types.UID) (key Key, name string) {
	r.want()
	key = r.Key(namespace, string(controller))
	if s := r.state.Load(); s != nil && s.err == nil {
		if found, _ := s.store.IndexKeys(byController, key.String()); len(found) > 0 { // The index exists.
			_, name, _ = strings.Cut(slices.Min(found), "/")
		}
	}
	return key, name
}

// PatchConditions replaces the conditions of an object, unless that has changed since it was read.
func (r *Resource[T]) PatchConditions(ctx context.Context, object metav1.Object, conditions []metav1.Condition) error {
	patch, err := json.Marshal(map[string]map[string]any{
		"metadata": {"resourceVersion": object.GetResourceVersion()},
		"status":   {"conditions": conditions},
	})
	if err == nil {
		_, err = r.client.Resource(r.in(r.Version())).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

// Key returns the key under which changes to an object are reported.
func (r *Resource[T]) Key(namespace, name string) Key {
	return KeyOf(r.resource.GroupResource(), namespace, name)
}

// Get returns a cached object.
// The error completes a sentence that starts with the object's name.
func (r *Resource[T]) Get(namespace, name string) (*T, Revision, error) {
	store, err := r.readable()
	if err != nil {
		return nil, "", err
	}
	item, found, err := store.GetByKey(cache.NewObjectName(namespace, name).String())
	if err != nil {
		return nil, "", fmt.Errorf("cannot be read: %w", err)
	}
	if !found {
		return nil, "", ErrNotFound
	}
	e := item.(*entry[T])
	return e.object, e.revision, e.err
}

// List returns the usable objects, in no order.
func (r *Resource[T]) List() (objects []*T, _ error) {
	if _, err := r.readable(); err != nil {
		return nil, err
	}
	return r.Cached(), nil
}

// Cached is like List for a caller that can do without the resource. It does not make a missing one be looked for more often.
func (r *Resource[T]) Cached() (objects []*T) {
	s := r.state.Load()
	if s == nil || s.err != nil {
		return nil
	}
	for _, item := range s.store.List() {
		if e := item.(*entry[T]); e.err == nil {
			objects = append(objects, e.object)
		}
	}
	return objects
}

func (r *Resource[T]) readable() (cache.Indexer, error) {
	r.want()
	s := r.state.Load()
	if s == nil {
		return nil, errors.New("has not been read yet")
	}
	return s.store, s.err
}

// Live reads an object's revision from the API server, past the cache.
func (r *Resource[T]) Live(ctx context.Context, namespace, name string) (Revision, error) {
	object, err := r.client.Resource(r.in(r.Version())).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return r.revisionOf(object), nil
}

func (r *Resource[T]) run(ctx context.Context) {
	for {
		v, err := r.served(ctx)
		if err == nil {
			err = r.follow(ctx, v)
		}
		if ctx.Err() != nil {
			return
		}
		r.unavailable(ctx, err)
		// A resource that exists may have objects, which a standby must know before it leads.
		var retry <-chan time.Time
		if !apierrors.IsNotFound(err) {
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
		case <-retry:
		case <-r.wanted:
			time.Sleep(probeInterval)
		}
	}
}

// served returns the first version that the API server has.
func (r *Resource[T]) served(ctx context.Context) (v version, err error) {
	for _, v = range r.versions {
		err = apicall.Retry(ctx, apicall.Briefly, apicall.Transient, func() error {
			_, err := r.client.Resource(r.in(v.name)).List(ctx, metav1.ListOptions{Limit: 1})
			return err
		})
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return v, err
}

// follow runs an informer until the resource is removed or forbidden, and returns that error.
func (r *Resource[T]) follow(ctx context.Context, v version) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var refusals refusals
	informer := dynamicinformer.NewFilteredDynamicInformer(r.client, r.in(v.name), metav1.NamespaceAll, 0, cache.Indexers{byController: controllerKeys}, nil).Informer()
	_, err := informer.AddEventHandler(Handler(r.resource.GroupResource(), r.changed, func(old, cur *entry[T]) bool {
		return old.revision != cur.revision || !sameKeys(old, cur)
	}))
	err = errors.Join(err, informer.SetTransform(func(obj any) (any, error) { return r.decode(v, obj) }),
		informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && (!informer.HasSynced() || refusals.lasting(time.Now())) {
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
		klog.FromContext(ctx).Info("Watching an optional resource", "version", v.name)
		r.publish(&state{store: informer.GetIndexer(), version: v.name})
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// refusals tracks Forbidden errors, to tell a revoked permission from an API server that has just
// started, and forbids everything for a moment. Dropping the cache then would dissolve gangs.
type refusals struct{ first, last time.Time }

// lasting records a refusal, and reports whether they have gone on for five minutes.
// An informer tries again at least once a minute, so a longer gap ends a series.
func (r *refusals) lasting(now time.Time) bool {
	if now.Sub(r.last) > 2*time.Minute {
		r.first = now
	}
	r.last = now
	return now.Sub(r.first) > 5*time.Minute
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
