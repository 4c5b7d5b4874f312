package status

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// newQueue returns a work queue that serves namespaces round-robin, so that a flood in one delays no other.
func newQueue[T comparable](name string, namespaceOf func(T) string) workqueue.TypedRateLimitingInterface[T] {
	fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: &fairQueue[T]{namespaceOf: namespaceOf, items: map[string][]T{}}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Name: name, Queue: fair})
	return workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[T](batchDelay, maxDelay),
		workqueue.TypedRateLimitingQueueConfig[T]{DelayingQueue: delaying})
}

// fairQueue is a workqueue.Queue with a FIFO for each namespace.
type fairQueue[T comparable] struct {
	namespaceOf func(T) string
	// namespaces are the namespaces that have items, the next one first.
	namespaces []string
	items      map[string][]T
	size       int
}

func (*fairQueue[T]) Touch(T)    {}
func (q *fairQueue[T]) Len() int { return q.size }

func (q *fairQueue[T]) Push(item T) {
	namespace := q.namespaceOf(item)
	if len(q.items[namespace]) == 0 {
		q.namespaces = append(q.namespaces, namespace)
	}
	q.items[namespace] = append(q.items[namespace], item)
	q.size++
}

func (q *fairQueue[T]) Pop() T {
	namespace := q.namespaces[0]
	items := q.items[namespace]
	q.namespaces = q.namespaces[1:]
	if len(items) > 1 {
		q.namespaces, q.items[namespace] = append(q.namespaces, namespace), items[1:]
	} else {
		delete(q.items, namespace)
	}
	q.size--
	return items[0]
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
