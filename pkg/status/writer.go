// Package status tells users how their gangs are doing: in the conditions of
// pods and groups, in Events and in metrics.
package status

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/pkg/gang"
)

const (
	workers = 4
	// batchDelay lets a burst of changes to one gang end in one report.
	batchDelay = 20 * time.Millisecond
	// maxDelay bounds how long a gang that keeps changing goes unreported.
	maxDelay = 15 * time.Second
	// maxTimeSlice keeps a few large gangs from occupying every worker.
	maxTimeSlice = time.Second
)

// Report is what there is to say about a gang.
type Report struct {
	Declaration gang.Declaration
	// Wait, unless zero, is written to the gang and to the Groups that lack their minimum.
	Wait    gang.Wait
	Groups  []gang.GroupState
	Pending []Pending
	// NotBefore holds back a wait that may well pass by itself.
	NotBefore time.Time
	// Start identifies the gang's latest start under this scheduler, if any.
	Start Start
}

// Pending is a member that waits, and why.
type Pending struct {
	*v1.Pod
	Wait gang.Wait
}

// Start is the moment when a gang's minimum was bound.
type Start struct {
	At     time.Time
	Placed int
	// Witness is the EventTarget of a member, for a gang that has no object of its own.
	Witness gang.Ref
	// Span, unless empty, says what its nodes lie in, as in "2 racks in 1 block".
	Span string
}

// Config is what a Writer needs.
type Config struct {
	Client   kubernetes.Interface
	Recorder events.EventRecorder
	// Lull makes writes wait until bindings pause.
	Lull *QuietPeriod
	// Reporter names this scheduler in Events.
	Reporter string
	// Report returns the current report, or false for a gang that is gone.
	Report func(gang.ID) (Report, bool)
	// SetCondition writes to the object of a gang, if its kind takes a condition.
	SetCondition func(context.Context, gang.Ref, metav1.Condition) error
	// Explainer, unless nil, adds to a message why members are missing.
	Explainer Explainer
}

// Writer brings the API in line with each gang's report. It is level-triggered: a report
// is read when a worker takes the gang, so a slow API server skips stale ones.
type Writer struct {
	Config
	queue  workqueue.TypedRateLimitingInterface[gang.ID]
	limits *rateLimits

	mu      sync.Mutex
	written map[gang.ID]*written
	// due is when each gang in the queue first changed.
	due map[gang.ID]time.Time
}

// written is what has been written for a gang. The queue gives a gang to one
// worker at a time, so it needs no lock.
type written struct {
	deferredSince time.Time
	// patched holds the versions of pods that a write of ours has made obsolete.
	patched   map[types.UID]string
	announced time.Time
	lastEvent event
	// lastCause is that of the last Event's wait.
	lastCause  string
	hasFigures bool
	// started are the groups whose condition has been set to True, which is final. Their watch may not show it yet.
	started map[gang.Ref]bool
}

// timeSlice bounds the time for which a worker writes for one gang.
type timeSlice struct {
	// due is when the gang first changed.
	due, ends time.Time
	// interrupted is set when the time has run out, perhaps with writes left to do.
	interrupted bool
}

func (t *timeSlice) expired() bool {
	t.interrupted = time.Now().After(t.ends)
	return t.interrupted
}

// NewWriter returns a Writer, which writes nothing before Run.
func NewWriter(config Config) *Writer {
	return &Writer{
		Config:  config,
		queue:   newQueue("muster_status", func(id gang.ID) string { return id.Namespace }),
		limits:  newRateLimits(),
		due:     map[gang.ID]time.Time{},
		written: map[gang.ID]*written{},
	}
}

// Changed says that a gang's report may have changed. It never blocks for long.
func (w *Writer) Changed(id gang.ID) {
	w.mu.Lock()
	if _, queued := w.due[id]; !queued {
		w.due[id] = time.Now()
	}
	w.mu.Unlock()
	w.queue.AddAfter(id, batchDelay)
}

func (w *Writer) takeDue(id gang.ID) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer delete(w.due, id)
	return w.due[id]
}

// resume queues an interrupted gang again. It keeps its due time, so that it does not wait for a QuietPeriod twice.
func (w *Writer) resume(id gang.ID, due time.Time) {
	w.mu.Lock()
	w.due[id] = due
	w.mu.Unlock()
	w.queue.Add(id)
}

// Run starts workers, which write until the context ends.
func (w *Writer) Run(ctx context.Context) {
	work(ctx, workers, w.queue, func(id gang.ID) (again bool) {
		due := w.takeDue(id)
		w.Lull.Await(due)
		t := &timeSlice{due: due, ends: time.Now().Add(maxTimeSlice)}
		err := w.write(ctx, id, t)
		if err == nil && t.interrupted {
			w.resume(id, due)
		}
		if err != nil && !apierrors.IsConflict(err) {
			utilruntime.HandleErrorWithContext(ctx, err, "Could not report on a gang", "namespace", id.Namespace, "gang", id)
		}
		return err != nil
	})
}

func (w *Writer) write(ctx context.Context, id gang.ID, t *timeSlice) error {
	report, exists := w.Report(id)
	m := w.writtenFor(id, exists)
	if report.Wait.IsZero() && w.Explainer != nil {
		w.Explainer.Forget(id)
	}
	if !exists {
		return nil
	}
	if err := w.announceStart(ctx, id, report, m); err != nil {
		return err
	}
	if report.Wait.IsZero() {
		m.deferredSince, m.patched = time.Time{}, nil
	} else if delay := m.delay(report.NotBefore); delay > 0 {
		w.queue.AddAfter(id, delay)
		report.Wait = gang.Wait{}
	} else if !w.explain(id, &report) {
		w.queue.AddAfter(id, askAgain)
		report.Wait = gang.Wait{}
		// The wait is overdue, and must not be held back again for a gang that keeps changing.
		m.deferredSince = time.Now().Add(-maxDelay)
	}
	if w.limits.setHasFigures(m, report.Wait.Figures != ""); report.Wait.IsZero() {
		return w.markGroups(ctx, report, m, t)
	}
	// The gang's Event and conditions have the figures, and its members' do not.
	var err error
	if delay := w.announcementDelay(report, m); delay > 0 {
		w.queue.AddAfter(id, delay)
		if report.Wait.GangMessage(report.Declaration) != m.lastEvent.note {
			report.Groups = slices.DeleteFunc(slices.Clone(report.Groups), func(g gang.GroupState) bool { return !g.HasMinimum })
		}
	} else {
		err = w.announceWait(ctx, id, report, m)
	}
	return errors.Join(err, w.markGroups(ctx, report, m, t), w.markPending(ctx, report, m, t))
}

func (w *Writer) markGroups(ctx context.Context, report Report, m *written, t *timeSlice) (errs error) {
	for _, group := range report.Groups {
		if m.started[group.Ref] {
			continue
		}
		condition := metav1.Condition{Status: metav1.ConditionTrue, Reason: "Scheduled", Message: "The group has its minimum."}
		if !group.HasMinimum {
			if report.Wait.IsZero() {
				continue
			}
			condition = metav1.Condition{Status: metav1.ConditionFalse, Reason: string(report.Wait.Reason), Message: report.Wait.GangMessage(report.Declaration)}
		}
		err := ignoreGone(w.SetCondition(ctx, group.Ref, condition))
		m.started[group.Ref], errs = group.HasMinimum && err == nil, errors.Join(errs, err)
		if t.expired() {
			break
		}
	}
	return errs
}

func (w *Writer) writtenFor(id gang.ID, exists bool) *written {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch m := w.written[id]; {
	case exists && m == nil:
		w.written[id] = &written{started: map[gang.Ref]bool{}}
	case !exists && m != nil:
		w.limits.setHasFigures(m, false)
		delete(w.written, id)
	}
	return w.written[id]
}

// delay returns how much longer a wait is held back.
func (m *written) delay(notBefore time.Time) time.Duration {
	if m.deferredSince.IsZero() {
		m.deferredSince = time.Now()
	}
	delay := min(time.Until(notBefore), maxDelay-time.Since(m.deferredSince))
	if delay <= 0 {
		m.deferredSince = time.Time{}
	}
	return delay
}

// ignoreGone drops the error of a write to something that is being deleted.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
