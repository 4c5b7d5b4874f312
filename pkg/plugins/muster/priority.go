package muster

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/pkg/gang"
)

// lowestPriority is the lowest that any pod on a node has had.
type lowestPriority struct {
	mu sync.Mutex
	gang.Priority
}

func (l *lowestPriority) note(pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if priority := corev1helpers.PodPriority(pod); !l.Set || priority < l.Value {
		l.Priority = gang.Priority{Value: priority, Set: true}
	}
}

func (l *lowestPriority) noneBelow(priority int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.Set || l.Value >= priority
}
