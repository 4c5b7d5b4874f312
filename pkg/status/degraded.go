package status

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

// ReasonDegraded is the reason of the Event for a gang that has fallen below its minimum.
const ReasonDegraded = "GangDegraded"

// DegradedConfig is what a DegradedWriter needs.
type DegradedConfig struct {
	Client kubernetes.Interface
	// Reporter names this scheduler in Events.
	Reporter    string
	Degradation func(gang.ID) lifecycle.Degradation
	// Accelerators counts those of some pods.
	Accelerators func([]*v1.Pod) accelerator.Amounts
}

// DegradedWriter records one Event each time that a gang is degraded, and keeps the cause on one of its bound members until that ends.
type DegradedWriter struct {
	config DegradedConfig
	queue  workqueue.TypedRateLimitingInterface[gang.ID]
	// announced belongs to the one worker.
	announced map[gang.ID]degraded.Record
}

// NewDegradedWriter returns a DegradedWriter, which writes nothing before Run.
func NewDegradedWriter(config DegradedConfig) *DegradedWriter {
	return &DegradedWriter{
		config: config, announced: map[gang.ID]degraded.Record{},
		queue: newQueue("muster_degraded", func(id gang.ID) string { return id.Namespace }),
	}
}

// Changed says that a gang's Degradation may have changed. It never blocks for long.
func (w *DegradedWriter) Changed(id gang.ID) { w.queue.AddAfter(id, batchDelay) }

// Run starts a worker, which writes until the context ends.
func (w *DegradedWriter) Run(ctx context.Context) {
	work(ctx, 1, w.queue, func(id gang.ID) (again bool) {
		d := w.config.Degradation(id)
		err := errors.Join(w.announce(ctx, id, d), w.store(ctx, d))
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not report on a gang", "namespace", id.Namespace, "gang", id)
		}
		return err != nil
	})
}

func (w *DegradedWriter) announce(ctx context.Context, id gang.ID, d lifecycle.Degradation) error {
	if d.IsZero() {
		delete(w.announced, id)
		return nil
	}
	if d.Announced || len(d.Bound) == 0 || d.Equal(w.announced[id]) {
		return nil
	}
	e := event{kind: v1.EventTypeWarning, reason: ReasonDegraded, note: d.Message(id, len(d.Bound), w.config.Accelerators(d.Bound)), at: time.Now()}
	_, err := w.config.Client.EventsV1().Events(id.Namespace).Create(ctx, e.about(regarding(id, EventTarget(d.Bound[0])), w.config.Reporter, action), metav1.CreateOptions{})
	if err = ignoreGone(err); err == nil {
		w.announced[id] = d.Record
	}
	return err
}

func (w *DegradedWriter) store(ctx context.Context, d lifecycle.Degradation) (errs error) {
	isCurrent := func(pod *v1.Pod) bool { return degraded.RecordOn(pod).Equal(d.Record) }
	for _, pod := range d.Recorded {
		if !isCurrent(pod) {
			errs = errors.Join(errs, patchCondition(ctx, w.config.Client, pod, conditionRemoval{Type: degraded.ConditionType, Patch: "delete"}))
		}
	}
	if len(d.Bound) > 0 && !slices.ContainsFunc(d.Bound, isCurrent) {
		errs = errors.Join(errs, patchCondition(ctx, w.config.Client, d.Bound[0], d.Condition()))
	}
	return errs
}

// conditionRemoval is an item of a strategic merge patch.
type conditionRemoval struct {
	Type  v1.PodConditionType `json:"type"`
	Patch string              `json:"$patch"`
}

func patchCondition[C v1.PodCondition | conditionRemoval](ctx context.Context, client kubernetes.Interface, pod *v1.Pod, condition C) error {
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status struct {
			Conditions []C `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.UID, patch.Status.Conditions = pod.UID, []C{condition}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	if apierrors.IsInvalid(err) {
		return nil // The name is another pod's by now.
	}
	return ignoreGone(err)
}
