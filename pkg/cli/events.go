package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/refusal"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
)

// failedScheduling is the reason of the Event that repeats a pod's condition.
const failedScheduling = "FailedScheduling"

type eventReport struct {
	Time    metav1.Time `json:"time"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
}

func (e *eventReport) summary() string {
	if e == nil {
		return ""
	}
	return age(e.Time.Time) + " ago: " + e.Message
}

// listEvents returns those that match, the oldest first.
func (s *common) listEvents(ctx context.Context, namespace string, selector fields.Set) ([]v1.Event, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	return oldestFirst(list.Items), nil
}

func oldestFirst(events []v1.Event) []v1.Event {
	slices.SortStableFunc(events, func(a, b v1.Event) int { return refusal.LastSeen(&a).Compare(refusal.LastSeen(&b)) })
	return events
}

func reportOnEvent(e *v1.Event) eventReport {
	return eventReport{Time: metav1.NewTime(refusal.LastSeen(e)), Reason: e.Reason, Message: e.Message}
}

// latestOfEachReason takes Events in the order of time, and keeps that.
func latestOfEachReason(events []v1.Event) (latest []eventReport) {
	for i := range events {
		if e := &events[i]; e.Reason != failedScheduling {
			latest = append(slices.DeleteFunc(latest, func(earlier eventReport) bool { return earlier.Reason == e.Reason }), reportOnEvent(e))
		}
	}
	return latest
}

// events returns the latest Event of each reason, the oldest first: Muster's about the
// gang, and others' warnings, such as that of a Job which may not make its pods.
func (s *common) events(ctx context.Context, cluster *snapshot.Cluster, g *snapshot.Gang) ([]eventReport, error) {
	subjects := []gang.Ref{status.EventTarget(slices.Concat(g.Pending(), g.Pods)[0])}
	if g.Kind != "" && g.Ref != subjects[0] {
		subjects = append(subjects, g.Ref)
	}
	var all []v1.Event
	for _, subject := range subjects {
		selector := fields.Set{"involvedObject.kind": subject.Kind, "involvedObject.name": subject.Name}
		if subject.UID != "" {
			selector["involvedObject.uid"] = string(subject.UID)
		}
		events, err := s.listEvents(ctx, g.Namespace, selector)
		if err != nil {
			return nil, err
		}
		all = append(all, events...)
	}
	return latestOfEachReason(oldestFirst(slices.DeleteFunc(all, func(e v1.Event) bool {
		return !cluster.Rules.SchedulerNames.Has(e.ReportingController) && e.Type != v1.EventTypeWarning
	}))), nil
}

// losses returns the Events that say that pods of a gang were preempted. It is empty if the caller may not read Events.
// They are found by their words, since several gangs may share an object, and a gang that only labels declare has none.
func (s *common) losses(ctx context.Context, id gang.ID) []v1.Event {
	events, _ := s.listEvents(ctx, id.Namespace, fields.Set{"reason": lifecycle.ReasonPodsPreempted})
	return slices.DeleteFunc(events, func(e v1.Event) bool {
		return !strings.HasPrefix(e.Message, lifecycle.LossPrefix(id, true)) || id.UID != "" && e.InvolvedObject.UID != id.UID
	})
}

// preemptionsOf is like losses, and also serves a plain pod, whose controller may have lost its predecessor.
func (s *common) preemptionsOf(ctx context.Context, g *snapshot.Gang) []v1.Event {
	if !g.Plain {
		return s.losses(ctx, g.ID)
	}
	events, _ := s.listEvents(ctx, g.Namespace, fields.Set{"involvedObject.uid": string(status.EventTarget(g.Pods[0]).UID)})
	return events
}

// lastPreemption returns nil unless one of some Events, the oldest first, tells of one.
func lastPreemption(events []v1.Event, gangSet *snapshot.GangSet, namespace string) *eventReport {
	for i := range slices.Backward(events) {
		if e := reportOnEvent(&events[i]); e.Reason == lifecycle.ReasonPodsPreempted || e.Reason == status.ReasonPreempted {
			e.Message = namePreemptor(e.Message, gangSet, namespace)
			return &e
		}
	}
	return nil
}

// foreignPreemptor is how the scheduler speaks of a preemptor without giving away a name from another namespace.
var foreignPreemptor = regexp.MustCompile(`the gang of pod (\S+) in another namespace`)

// namePreemptor puts in the name, if the caller may read that pod.
func namePreemptor(message string, gangSet *snapshot.GangSet, namespace string) string {
	if match := foreignPreemptor.FindStringSubmatch(message); match != nil {
		if i := slices.IndexFunc(gangSet.Pods, func(pod *v1.Pod) bool { return string(pod.UID) == match[1] }); i >= 0 {
			return strings.Replace(message, match[0], snapshot.Mention(gangSet.User(gangSet.Pods[i]), namespace), 1)
		}
	}
	return message
}
