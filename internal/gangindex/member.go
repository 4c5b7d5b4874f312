package gangindex

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/pkg/gang"
)

func (e *entry) describe() gang.Member {
	m := gang.Member{
		UID:         e.pod.UID,
		Node:        cmp.Or(e.pod.Spec.NodeName, e.assumed),
		Name:        e.pod.Name,
		Priority:    corev1helpers.PodPriority(e.pod),
		Created:     e.pod.CreationTimestamp.Time,
		Declaration: e.Declaration,
	}
	if e.placed() {
		m.Bound = bindTime(e.pod)
	}
	switch {
	case succeeded(e.pod):
		m.State, m.Finished = gang.Succeeded, finishTime(e.pod)
	case e.pod.DeletionTimestamp != nil:
		m.State = gang.Terminating
	case e.placed():
		m.State = gang.Placed
	case !e.Ours:
		m.State = gang.Foreign
	case len(e.pod.Spec.SchedulingGates) > 0:
		m.State = gang.Gated
	default:
		m.State = gang.Pending
	}
	return m
}

func (e *entry) placed() bool { return e.assumed != "" || e.pod.Spec.NodeName != "" }

func succeeded(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded }

// Preempted reports whether a scheduler has chosen the pod as a victim.
func Preempted(pod *v1.Pod) bool {
	_, c := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	return c != nil && c.Reason == v1.PodReasonPreemptionByScheduler
}

// StartTime returns when a pod that has a node began to use it.
func StartTime(pod *v1.Pod) time.Time {
	if started := pod.Status.StartTime; started != nil {
		return started.Time
	}
	return bindTime(pod)
}

// StartTimeAt is like StartTime, and takes a pod that has waited and is only assumed to start now.
func StartTimeAt(pod *v1.Pod, now time.Time) time.Time {
	if _, c := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); pod.Status.StartTime == nil && c != nil && c.Status != v1.ConditionTrue {
		return now
	}
	return StartTime(pod)
}

// DeclaredEnd returns when a pod that has a node will have ended, or zero if its lifespan does not say.
func DeclaredEnd(pod *v1.Pod, lifespan gang.Lifespan) time.Time { return lifespan.End(StartTime(pod)) }

func bindTime(pod *v1.Pod) time.Time {
	if _, c := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); c != nil && c.Status == v1.ConditionTrue {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

func finishTime(pod *v1.Pod) time.Time {
	last := bindTime(pod)
	for i := range pod.Status.ContainerStatuses {
		if ended := pod.Status.ContainerStatuses[i].State.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt.Time
		}
	}
	return last
}
