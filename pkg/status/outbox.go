package status

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/sources"
)

const (
	outboxWorkers = 8
	outboxRetries = 12
)

// Outbox writes the Scheduled Events of pods in a lull. The stock recorder sends
// each at once, from a goroutine of its own, and drops what a burst has too many of.
type Outbox struct {
	client    kubernetes.Interface
	lull      *Lull
	queue     workqueue.TypedRateLimitingInterface[*eventsv1.Event]
	unwritten atomic.Int64
}

// NewOutbox returns an Outbox, which writes nothing before Run.
func NewOutbox(client kubernetes.Interface, lull *Lull) *Outbox {
	return &Outbox{client: client, lull: lull, queue: newQueue("muster_events", func(e *eventsv1.Event) string { return e.Regarding.Namespace })}
}

// Run starts workers, which write until the context ends.
func (o *Outbox) Run(ctx context.Context) {
	work(ctx, outboxWorkers, o.queue, func(e *eventsv1.Event) (again bool) {
		defer func() {
			if !again {
				o.unwritten.Add(-1)
			}
		}()
		o.lull.Await(e.EventTime.Time)
		_, err := o.client.EventsV1().Events(e.Regarding.Namespace).Create(ctx, e, metav1.CreateOptions{})
		if err = ignoreGone(err); err == nil || apierrors.IsAlreadyExists(err) {
			return false
		}
		if again = o.queue.NumRequeues(e) < outboxRetries; !again {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not record an Event", "pod", klog.KRef(e.Regarding.Namespace, e.Regarding.Name))
		}
		return again
	})
}

// Flush lets no Event wait any more, and returns once all are written or the context ends.
func (o *Outbox) Flush(ctx context.Context) {
	o.lull.end()
	_ = wait.PollUntilContextCancel(ctx, batchDelay, true, func(context.Context) (bool, error) { return o.unwritten.Load() == 0, nil })
}

// Recorder diverts the Scheduled Events of a profile's recorder to the Outbox.
func (o *Outbox) Recorder(profile string, stock events.EventRecorderLogger) events.EventRecorderLogger {
	return recorder{stock, o, profile}
}

type recorder struct {
	events.EventRecorderLogger
	outbox  *Outbox
	profile string
}

func (r recorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	r.EventRecorderLogger = r.EventRecorderLogger.WithLogger(logger)
	return r
}

func (r recorder) Eventf(about, related runtime.Object, kind, reason, action, format string, args ...any) {
	pod, ok := about.(*v1.Pod)
	if !ok || reason != "Scheduled" {
		r.EventRecorderLogger.Eventf(about, related, kind, reason, action, format, args...)
		return
	}
	e := event{kind: kind, reason: reason, note: fmt.Sprintf(format, args...), at: time.Now()}
	r.outbox.unwritten.Add(1)
	r.outbox.queue.Add(e.about(reference(sources.PodRef(pod)), r.profile, action))
}
