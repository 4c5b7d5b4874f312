package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A binding is a pod getting its node, at the time that the watch showed it.
type binding struct {
	pod, gang string
	at        time.Time
}

// A bindingLog lists the bindings since it was opened, oldest first.
type bindingLog struct {
	// version is where the watch resumes. Only its goroutine uses it.
	version string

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
	log := &bindingLog{version: now.ResourceVersion}
	go func() {
		// The API server closes a watch that falls behind. A RetryWatcher would resume only after a second, which would distort the times.
		var err error
		for err == nil {
			err = log.follow(ctx, pods)
		}
		log.mu.Lock()
		defer log.mu.Unlock()
		log.err = fmt.Errorf("watching the bindings: %w", err)
	}()
	return log, nil
}

// follow returns nil when the API server closes the watch.
func (l *bindingLog) follow(ctx context.Context, pods typedcorev1.PodInterface) error {
	watcher, err := pods.Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!=", ResourceVersion: l.version})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		pod := event.Object.(*corev1.Pod)
		l.version = pod.ResourceVersion
		if event.Type == watch.Added {
			l.mu.Lock()
			l.bindings = append(l.bindings, binding{pod: pod.Name, gang: gangOf(pod), at: time.Now()})
			l.mu.Unlock()
		}
	}
	return nil
}

// read returns the bindings so far, which the caller must not change.
func (l *bindingLog) read() ([]binding, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.bindings), l.err
}
