package gatedqueue

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Parked returns the number of gated pods.
//
// Deprecated: Use Len.
func (q *Queue) Parked() int { return q.Len() }

// Park ends a pod's scheduling cycle and gates it.
//
// Deprecated: Use Gate.
func (q *Queue) Park(logger klog.Logger, pod *v1.Pod) *v1.Pod { return q.Gate(logger, pod) }

// Call moves pods to the active queue.
//
// Deprecated: Use Admit.
func (q *Queue) Call(logger klog.Logger, pods []*v1.Pod) { q.Admit(logger, pods) }
