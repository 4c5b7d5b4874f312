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
	eventWorkers = 8
	eventRetries = 12
)

// ScheduledEvents writes the Scheduled Events of pods in a QuietPeriod. The stock recorder sends
// each at once, from a goroutine of its own, and drops some in a large burst.
type ScheduledEvents struct {
	client    kubernetes.Interface
	quiet     *QuietPeriod
	queue     workqueue.TypedRateLimitingInterface[*eventsv1.Event]
	unwritten atomic.Int64
}

// NewScheduledEvents returns a ScheduledEvents, which writes nothing before Run.
func NewScheduledEvents(client kubernetes.Interface, quiet *QuietPeriod) *ScheduledEvents {
	return &ScheduledEvents{client: client, quiet: quiet, queue: newQueue("muster_events", func(e *eventsv1.Event) string { return e.Regarding.Namespace })}
}

// Run starts workers, which write until the context ends.
func (s *ScheduledEvents) Run(ctx context.Context) {
	work(ctx, eventWorkers, s.queue, func(e *eventsv1.Event) (again bool) {
		defer func() {
			if !again {
				s.unwritten.Add(-1)
			}
		}()
		s.quiet.Await(e.EventTime.Time)
		_, err := s.client.EventsV1().Events(e.Regarding.Namespace).Create(ctx, e, metav1.CreateOptions{})
		if err = ignoreGone(err); err == nil || apierrors.IsAlreadyExists(err) {
			return false
		}
		if again = s.queue.NumRequeues(e) < eventRetries; !again {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not record an Event", "pod", klog.KRef(e.Regarding.Namespace, e.Regarding.Name))
		}
		return again
	})
}

// Flush lets no Event wait any more, and returns once all are written or the context ends.
func (s *ScheduledEvents) Flush(ctx context.Context) {
	s.quiet.end()
	_ = wait.PollUntilContextCancel(ctx, batchDelay, true, func(context.Context) (bool, error) { return s.unwritten.Load() == 0, nil })
}

// Recorder wraps a profile's recorder, so that its Scheduled Events are queued here.
func (s *ScheduledEvents) Recorder(profile string, stock events.EventRecorderLogger) events.EventRecorderLogger {
	return recorder{stock, s, profile}
}

type recorder struct {
	events.EventRecorderLogger
	scheduled *ScheduledEvents
	profile   string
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
	r.scheduled.unwritten.Add(1)
	r.scheduled.queue.Add(e.about(reference(sources.PodRef(pod)), r.profile, action))
}
