package status

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// newQueue returns a work queue in which namespaces take turns, so that a flood in one delays no other.
func newQueue[T comparable](name string, namespaceOf func(T) string) workqueue.TypedRateLimitingInterface[T] {
	fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: &rota[T]{namespaceOf: namespaceOf, items: map[string][]T{}}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Name: name, Queue: fair})
	return workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[T](batchDelay, maxDelay),
		workqueue.TypedRateLimitingQueueConfig[T]{DelayingQueue: delaying})
}

// rota is a workqueue.Queue with a line for each namespace.
type rota[T comparable] struct {
	namespaceOf func(T) string
	// turns are the namespaces that have items, the next one first.
	turns []string
	items map[string][]T
	size  int
}

func (*rota[T]) Touch(T)    {}
func (r *rota[T]) Len() int { return r.size }

func (r *rota[T]) Push(item T) {
	namespace := r.namespaceOf(item)
	if len(r.items[namespace]) == 0 {
		r.turns = append(r.turns, namespace)
	}
	r.items[namespace] = append(r.items[namespace], item)
	r.size++
}

func (r *rota[T]) Pop() T {
	namespace := r.turns[0]
	line := r.items[namespace]
	r.turns = r.turns[1:]
	if len(line) > 1 {
		r.turns, r.items[namespace] = append(r.turns, namespace), line[1:]
	} else {
		delete(r.items, namespace)
	}
	r.size--
	return line[0]
}

// work handles the items of a queue until the context ends.
func work[T comparable](ctx context.Context, workers int, queue workqueue.TypedRateLimitingInterface[T], handle func(T) (again bool)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for range workers {
		go func() {
			for item, shutdown := queue.Get(); !shutdown; item, shutdown = queue.Get() {
				if handle(item) {
					queue.AddRateLimited(item)
				} else {
					queue.Forget(item)
				}
				queue.Done(item)
			}
		}()
	}
}
