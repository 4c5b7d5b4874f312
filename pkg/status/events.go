package status

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/kubernetes/pkg/apis/core/validation"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	action = "Scheduling"
	// ReasonStarted is the reason of the Event for a gang that has its minimum bound.
	ReasonStarted = "GangStarted"

	// repeatInterval renews the Event of a long wait before the API server drops it.
	repeatInterval = 30 * time.Minute
)

type event struct {
	kind, reason, note string
	at                 time.Time
}

func (e event) about(object v1.ObjectReference, reporter, action string) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: recordutil.GenerateEventName(object.Name, e.at.UnixNano())},
		EventTime:           metav1.NewMicroTime(e.at),
		ReportingController: reporter,
		ReportingInstance:   reporter,
		Action:              action,
		Type:                e.kind,
		Reason:              e.reason,
		Note:                note(e.note),
		Regarding:           object,
	}
}

// EventTarget returns the object that gets the Events of a gang without an object of
// its own: the member's controller, or else the member.
func EventTarget(member *v1.Pod) gang.Ref { return sources.ControllerOrSelf(member) }

func (w *Writer) announceStart(ctx context.Context, id gang.ID, report Report, m *written) error {
	// A gang has no start again if it was gone for a moment, as when its last pod moves to the watch of succeeded pods.
	if report.Start.At.IsZero() || report.Start.At.Equal(m.announced) {
		return nil
	}
	e := event{kind: v1.EventTypeNormal, reason: ReasonStarted, note: fmt.Sprintf("Gang %s started with %s.", id, gang.Quantify(report.Start.Placed, "pod"))}
	if span := report.Start.Span; span != "" {
		e.note += " It spans " + span + "."
	}
	if err := w.record(ctx, id, report.Start.Witness, e, m); err != nil {
		return err
	}
	m.announced = report.Start.At
	return nil
}

// announcementDelay returns how long the next Event about a gang's wait is held back.
func (w *Writer) announcementDelay(report Report, m *written) time.Duration {
	switch last := m.lastEvent; {
	case last.reason != string(report.Wait.Reason):
		return 0
	case last.note == report.Wait.GangMessage(report.Declaration):
		return repeatInterval - time.Since(last.at)
	case m.lastCause == report.Wait.Cause:
		return w.limits.figuresDelay(last)
	}
	return figuresInterval - time.Since(m.lastEvent.at)
}

func (w *Writer) announceWait(ctx context.Context, id gang.ID, report Report, m *written) error {
	w.queue.AddAfter(id, repeatInterval)
	m.lastCause = report.Wait.Cause
	e := event{kind: v1.EventTypeWarning, reason: string(report.Wait.Reason), note: report.Wait.GangMessage(report.Declaration)}
	return w.record(ctx, id, EventTarget(report.Pending[0].Pod), e, m)
}

// Record creates a Normal Event about the gang of a member. It blocks.
func (w *Writer) Record(ctx context.Context, id gang.ID, member *v1.Pod, reason, message string) error {
	return w.record(ctx, id, EventTarget(member), event{kind: v1.EventTypeNormal, reason: reason, note: message}, &written{})
}

// record creates an Event directly. A recorder would fold it into the last one
// with the same reason, and keep that one's figures.
func (w *Writer) record(ctx context.Context, id gang.ID, target gang.Ref, e event, m *written) error {
	e.at = time.Now()
	_, err := w.Client.EventsV1().Events(id.Namespace).Create(ctx, e.about(regarding(id, target), w.Reporter, action), metav1.CreateOptions{})
	if err = ignoreGone(err); err == nil {
		m.lastEvent = e
	}
	return err
}

// note cuts a message to what an Event can hold.
func note(message string) string { return gang.Clip(message, validation.NoteLengthLimit) }
