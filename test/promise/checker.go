// Package promise holds Muster to its promises from outside. It knows only what
// the API server tells, and what a test has marked its pods with. It shares no code with Muster.
//
// At every moment:
//   - no member is bound while its gang has too few pods, nor outside its gang's domain;
//   - no start is incomplete without a fault, and none for longer than repair allows;
//   - Muster's pods overcommit no node, and no device is given to two claims;
//   - a victim is Muster's, and is outranked by a pending pod or is overdue backfill;
//   - no gang is evicted for repair that has its minimum, or has run and is not inseparable.
//
// Once things are quiet:
//   - no gang waits that fits, or would after a preemption, but behind a reservation;
//   - every pending pod says why it waits;
//   - a claim has devices if, and only if, a pod on a node uses it.
package promise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const tickInterval = 100 * time.Millisecond

// Checker is safe for concurrent use.
type Checker struct {
	mu     sync.Mutex
	record *record
}

// Watch returns a Checker that has listed the cluster, and follows it until the context ends.
func Watch(ctx context.Context, client kubernetes.Interface, terms Terms) (*Checker, error) {
	c := &Checker{record: newRecord(terms)}
	err := errors.Join(
		follow(ctx, client.CoreV1().RESTClient(), "nodes", store[*v1.Node]{c: c, change: changeNode, replace: replaceNodes}),
		follow(ctx, client.CoreV1().RESTClient(), "pods", store[*v1.Pod]{c: c, change: changePod, replace: replacePods}),
		follow(ctx, client.ResourceV1().RESTClient(), "resourceclaims", store[*resourcev1.ResourceClaim]{c: c, change: changeClaim, replace: replaceClaims}),
	)
	go wait.Until(func() { c.with(func(r *record) { r.tick(time.Now()) }) }, tickInterval, ctx.Done())
	return c, err
}

func (c *Checker) with(use func(*record)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(c.record)
}

// Fault stops the clocks that Muster is held to, until end is called.
func (c *Checker) Fault() (end func()) {
	c.with(func(r *record) { r.faults++ })
	return func() { c.with(func(r *record) { r.faults, r.faultEnded = r.faults-1, time.Now() }) }
}

// Excuse is for a gang whose group or owner is about to be deleted. Nothing more is expected of its start.
func (c *Checker) Excuse(g Gang) { c.with(func(r *record) { r.history(g).excused = true }) }

// Figures returns what has been seen so far.
func (c *Checker) Figures() (f Figures) {
	c.with(func(r *record) { f = r.figures })
	return f
}

// Err returns the promises that have been broken so far.
func (c *Checker) Err() error {
	var violations []string
	c.with(func(r *record) { violations = slices.Clone(r.violations) })
	if len(violations) == 0 {
		return nil
	}
	return errors.New(strings.Join(violations, "\n"))
}

// Settle waits until nothing has been left to do for the given time, and returns
// how long it took to get there. It gives up when the context ends.
func (c *Checker) Settle(ctx context.Context, steady time.Duration) (time.Duration, error) {
	var problems []string
	began := time.Now()
	settled := began
	err := wait.PollUntilContextCancel(ctx, tickInterval, true, func(context.Context) (bool, error) {
		c.with(func(r *record) {
			if unsettled := r.unsettled(); len(unsettled) > 0 {
				problems, settled = unsettled, time.Now()
			}
		})
		return time.Since(settled) >= steady, c.Err()
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("not settled after %s:\n%s", time.Since(began).Round(time.Second), strings.Join(problems, "\n"))
	}
	return settled.Sub(began), err
}

// follow feeds a store from a reflector. An informer would turn a new list into events, in an order that never happened.
func follow[T metav1.Object](ctx context.Context, client cache.Getter, resource string, s store[T]) error {
	var example T
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	reflector := cache.NewReflector(source, example, s, 0)
	// Without the usual backoff, it is not blind for long after the API server is back.
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _ = reflector.ListAndWatchWithContext(ctx) }, tickInterval)
	return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
		return reflector.LastSyncResourceVersion() != "", nil
	})
}

// store passes what a reflector sees to the record.
type store[T any] struct {
	c       *Checker
	change  func(r *record, object T, gone bool)
	replace func(r *record, objects []T)
}

func (s store[T]) Add(object any) error { return s.Update(object) }

func (s store[T]) Update(object any) error {
	s.c.with(func(r *record) { s.change(r, object.(T), false) })
	return nil
}

func (s store[T]) Delete(object any) error {
	s.c.with(func(r *record) { s.change(r, object.(T), true) })
	return nil
}

func (s store[T]) Replace(list []any, _ string) error {
	objects := make([]T, len(list))
	for i, object := range list {
		objects[i] = object.(T)
	}
	s.c.with(func(r *record) { s.replace(r, objects) })
	return nil
}

func (store[T]) Resync() error { return nil }

func changeNode(r *record, node *v1.Node, gone bool) {
	r.nodes[node.Name] = node
	if gone {
		delete(r.nodes, node.Name)
	}
}

func replaceNodes(r *record, nodes []*v1.Node) {
	clear(r.nodes)
	for _, node := range nodes {
		r.nodes[node.Name] = node
	}
}

func changePod(r *record, pod *v1.Pod, gone bool) {
	r.change(pod.UID, pod, time.Now())
	if gone {
		r.change(pod.UID, nil, time.Now())
	}
}

func replacePods(r *record, pods []*v1.Pod) {
	byUID := map[types.UID]*v1.Pod{}
	for _, pod := range pods {
		byUID[pod.UID] = pod
	}
	r.replace(byUID, time.Now())
}
