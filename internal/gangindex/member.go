package gangindex

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// entry is one version of a pod, with what the sources say of it.
type entry struct {
	pod *v1.Pod
	// member is nil for a pod without a gang.
	member       *gang.Member
	ours, queued bool
	lifespan     gang.Lifespan
	dependencies []watch.Key
	// assumed is the node that Muster has given the pod, which the watch may not show yet.
	assumed string
}

func newEntry(pod *v1.Pod, r *sources.Resolution, assumed string) *entry {
	e := &entry{pod: pod, ours: r.Ours, queued: r.Queued, lifespan: r.Lifespan, dependencies: r.Dependencies, assumed: assumed}
	if !r.Member {
		return e
	}
	e.member = &gang.Member{
		UID:         pod.UID,
		State:       e.state(),
		Node:        cmp.Or(pod.Spec.NodeName, assumed),
		Name:        pod.Name,
		Priority:    corev1helpers.PodPriority(pod),
		Created:     pod.CreationTimestamp.Time,
		Declaration: r.Declaration,
	}
	if e.placed() {
		e.member.Bound = bindTime(pod)
	}
	if succeeded(pod) {
		e.member.Finished = finishTime(pod)
	}
	return e
}

// resolution has no Declaration for a pod without a gang.
func (e *entry) resolution() sources.Resolution {
	r := sources.Resolution{Member: e.member != nil, Ours: e.ours, Queued: e.queued, Lifespan: e.lifespan, Dependencies: e.dependencies}
	if r.Member {
		r.Declaration = e.member.Declaration
	}
	return r
}

// mayBeMember reports whether the pod is a member, or a change to an object could make it one.
func (e *entry) mayBeMember() bool { return e.member != nil || len(e.dependencies) > 0 }

func (e *entry) state() gang.State {
	switch {
	case succeeded(e.pod):
		return gang.Succeeded
	case e.pod.DeletionTimestamp != nil:
		return gang.Terminating
	case e.placed():
		return gang.Placed
	case !e.ours:
		return gang.Foreign
	case len(e.pod.Spec.SchedulingGates) > 0:
		return gang.Gated
	}
	return gang.Pending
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
