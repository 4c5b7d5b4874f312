// Package degraded tells a gang that is broken from one that is short of its minimum by design, as while it
// finishes, scales or is deleted. It says why the gang is broken, and since when.
package degraded

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// Cause is why a gang is degraded. The values are stored in clusters, so they must not change.
type Cause string

// The causes.
const (
	NodeDied  Cause = "NodeDied"
	Preempted Cause = "Preempted"
	Evicted   Cause = "Evicted"
	Deleted   Cause = "Deleted"
	Failed    Cause = "Failed"
	// Rejected members were refused by their kubelet.
	Rejected Cause = "Rejected"
	// Lost stands for any of the above, if the member went while Muster was not watching.
	Lost Cause = "Lost"
	// StartStopped is for a gang that has never had its minimum.
	StartStopped Cause = "StartStopped"
)

// Causes lists every cause.
var Causes = []Cause{NodeDied, Preempted, Evicted, Deleted, Failed, Rejected, Lost, StartStopped}

// restartSpan is how soon after a container's crash the deletion of its pod is taken for the owner's answer to it.
const restartSpan = time.Minute

// Loss is a member that has left its node without finishing its work.
type Loss struct {
	Pod   types.UID
	Node  string
	Cause Cause
	// Text is a clause that names the pod, and says what became of it.
	Text string
	// Bound is when it got its node, and At when it was lost. The API has both in whole seconds.
	Bound, At time.Time
}

// LossOf describes a pod that had a node, and has failed or is being deleted. It returns false for any other pod.
// The time stands in where the pod does not show when it was lost.
func LossOf(pod *v1.Pod, nodeIsDown bool, now time.Time) (Loss, bool) {
	if pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase != v1.PodFailed && pod.DeletionTimestamp == nil {
		return Loss{}, false
	}
	cause, what := classify(pod, nodeIsDown)
	l := Loss{Pod: pod.UID, Node: pod.Spec.NodeName, Cause: cause, Text: "pod " + pod.Name + " " + what, Bound: pod.CreationTimestamp.Time}
	if c := trueCondition(pod, v1.PodScheduled); c != nil {
		l.Bound = c.LastTransitionTime.Time
	}
	// A node's clock may be ahead.
	if l.At = cmp.Or(lostAt(pod, l), now); l.At.After(now) {
		l.At = now
	}
	return l, true
}

// classify goes by the reasons that Kubernetes' controllers and the kubelet write.
func classify(pod *v1.Pod, nodeIsDown bool) (Cause, string) {
	node, status := "node "+pod.Spec.NodeName, &pod.Status
	disruption := ptr.Deref(trueCondition(pod, v1.DisruptionTarget), v1.PodCondition{}).Reason
	// A pod that has reported its own error had a live node at that time.
	nodeIsDown = nodeIsDown && (pod.DeletionTimestamp != nil || firstFailure(pod) == nil)
	switch {
	case disruption == v1.PodReasonPreemptionByScheduler, status.Reason == "Preempting":
		return Preempted, "was preempted on " + node
	case nodeIsDown, disruption == "DeletionByPodGC", slices.Contains([]string{"NodeLost", "NodeShutdown", "Terminated"}, status.Reason):
		return NodeDied, "was lost when " + node + " died"
	case disruption == "DeletionByTaintManager":
		return NodeDied, "was lost when " + node + " died, or got a NoExecute taint"
	case strings.HasPrefix(status.Message, "Pod was rejected"):
		return Rejected, "was rejected by " + node + inBrackets(status.Reason)
	case disruption != "", status.Reason == "Evicted":
		return Evicted, "was evicted from " + node
	case crashBeforeDeletion(pod) != nil:
		return Failed, "failed on " + node + inBrackets(describeExit(crashBeforeDeletion(pod)))
	case pod.DeletionTimestamp != nil:
		return Deleted, "was deleted from " + node
	case status.Reason != "" && len(status.InitContainerStatuses)+len(status.ContainerStatuses) == 0:
		return Rejected, "was rejected by " + node + inBrackets(status.Reason)
	}
	detail := status.Reason
	if ended := firstFailure(pod); ended != nil && detail == "" {
		detail = describeExit(ended)
	}
	return Failed, "failed on " + node + inBrackets(detail)
}

func describeExit(ended *v1.ContainerStateTerminated) string {
	return strings.TrimPrefix(fmt.Sprintf("%s, exit code %d", ended.Reason, ended.ExitCode), ", ")
}

func inBrackets(detail string) string {
	if detail == "" {
		return ""
	}
	return " (" + gang.Clip(detail, 80) + ")"
}

func lostAt(pod *v1.Pod, l Loss) time.Time {
	ended := firstFailure(pod)
	switch disruption := trueCondition(pod, v1.DisruptionTarget); {
	case disruption != nil && !disruption.LastTransitionTime.IsZero():
		return disruption.LastTransitionTime.Time
	case l.Cause == Failed && pod.DeletionTimestamp != nil:
		return crashBeforeDeletion(pod).FinishedAt.Time
	case pod.DeletionTimestamp != nil:
		return deletedAt(pod)
	case ended != nil:
		return ended.FinishedAt.Time
	case l.Cause == Rejected && pod.Status.StartTime != nil:
		return pod.Status.StartTime.Time
	}
	return time.Time{}
}

func deletedAt(pod *v1.Pod) time.Time {
	return pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// crashBeforeDeletion returns the error for which a pod was deleted, or nil. A pod that restarts its containers
// never has the phase Failed, and an owner such as a LeaderWorkerSet answers a restart by deleting the whole group.
func crashBeforeDeletion(pod *v1.Pod) *v1.ContainerStateTerminated {
	if pod.DeletionTimestamp == nil {
		return nil
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.LastTerminationState.Terminated; ended != nil && ended.ExitCode != 0 {
			if before := deletedAt(pod).Sub(ended.FinishedAt.Time); before >= 0 && before <= restartSpan {
				return ended
			}
		}
	}
	return nil
}

// firstFailure returns the container that was first to end with an error, or nil.
func firstFailure(pod *v1.Pod) (first *v1.ContainerStateTerminated) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 && (first == nil || ended.FinishedAt.Before(&first.FinishedAt)) {
			first = ended
		}
	}
	return first
}

func trueCondition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	if _, c := podutil.GetPodCondition(&pod.Status, kind); c != nil && c.Status == v1.ConditionTrue {
		return c
	}
	return nil
}
