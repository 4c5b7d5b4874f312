package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A binding is a pod getting its node, at the time that the watch showed it.
type binding struct {
	pod, gang string
	at        time.Time
}

// A bindingLog lists the bindings since it was opened, oldest first.
type bindingLog struct {
	mu       sync.Mutex
	bindings []binding
	err      error // Why the watch has ended.
}

// watchBindings follows the bindings until ctx ends. It selects bound pods, so
// that writes to waiting ones cost it nothing.
func watchBindings(ctx context.Context, client kubernetes.Interface) (*bindingLog, error) {
	pods := client.CoreV1().Pods(namespace)
	now, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	// The API server closes a watch that falls behind; this one resumes.
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = "spec.nodeName!="
			return pods.Watch(ctx, options)
		},
	})
	if err != nil {
		return nil, err
	}
	log := &bindingLog{}
	go func() {
		err := log.follow(watcher.ResultChan())
		log.mu.Lock()
		defer log.mu.Unlock()
		log.err = fmt.Errorf("watching the bindings: %w", err)
	}()
	return log, nil
}

func (l *bindingLog) follow(events <-chan watch.Event) error {
	for event := range events {
		switch event.Type {
		case watch.Error:
			return apierrors.FromObject(event.Object)
		case watch.Added:
			pod := event.Object.(*corev1.Pod)
			l.mu.Lock()
			l.bindings = append(l.bindings, binding{pod: pod.Name, gang: gangOf(pod), at: time.Now()})
			l.mu.Unlock()
		}
	}
	return errors.New("the watch has ended")
}

// read returns the bindings so far, which the caller must not change.
func (l *bindingLog) read() ([]binding, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.bindings), l.err
}
