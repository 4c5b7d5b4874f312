package status

import (
	"context"
	"encoding/json"
	"errors"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// podPatch is a strategic merge patch of a pod's status.
type podPatch struct {
	Metadata struct {
		// ResourceVersion keeps a late write from marking a pod that is bound by now.
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions []v1.PodCondition `json:"conditions"`
		// NominatedNodeName is always null: autoscalers pass over nominated pods.
		NominatedNodeName *string `json:"nominatedNodeName"`
	} `json:"status"`
}

// markPending writes the wait to each pending member that does not say it yet.
func (w *Writer) markPending(ctx context.Context, report Report, m *written, t *timeSlice) error {
	patched := map[types.UID]string{}
	for _, pod := range report.Pending {
		if m.patched[pod.UID] == pod.ResourceVersion {
			patched[pod.UID] = pod.ResourceVersion
		}
	}
	m.patched = patched

	var errs error
	for i, pending := range report.Pending {
		pod, reason, message := pending.Pod, string(pending.Wait.Reason), pending.Wait.MemberMessage(report.Declaration)
		if patched[pod.UID] == pod.ResourceVersion {
			continue // Our last write is not in the watch yet. When it is, the gang is queued again.
		}
		_, old := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		if old != nil && old.Reason == reason && old.Message == message && pod.Status.NominatedNodeName == "" {
			continue
		}
		condition := v1.PodCondition{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: reason, Message: message,
			ObservedGeneration: pod.Generation, LastTransitionTime: metav1.Now(),
		}
		if old != nil && old.Status == v1.ConditionFalse && !old.LastTransitionTime.IsZero() {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		w.Lull.Await(t.due)
		switch err := w.patch(ctx, pod, condition); {
		case err == nil:
			patched[pod.UID] = pod.ResourceVersion
			// kubectl describe shows Events, but not the messages of conditions.
			if i == 0 || w.limits.memberEvents.TryAccept() {
				w.Recorder.Eventf(pod, nil, v1.EventTypeWarning, "FailedScheduling", action, "%s", note(message))
			}
		case apierrors.IsConflict(err):
			return err // The gang has moved on; look again before writing more.
		default:
			errs = errors.Join(errs, ignoreGone(err))
		}
		if t.expired() {
			break
		}
	}
	return errs
}

func (w *Writer) patch(ctx context.Context, pod *v1.Pod, condition v1.PodCondition) error {
	var patch podPatch
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	patch.Status.Conditions = []v1.PodCondition{condition}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = w.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	return err
}
