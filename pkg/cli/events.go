package cli

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/refusal"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
)

type eventReport struct {
	Time    metav1.Time `json:"time"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
}

// events returns the latest Event of each reason, the oldest first: Muster's about the
// gang, and others' warnings, such as that of a Job which may not make its pods.
func (s *common) events(ctx context.Context, cluster *snapshot.Cluster, g *snapshot.Gang) ([]eventReport, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	subjects := []gang.Ref{status.EventTarget(slices.Concat(g.Pending(), g.Pods)[0])}
	if g.Kind != "" && g.Ref != subjects[0] {
		subjects = append(subjects, g.Ref)
	}
	var all []eventReport
	for _, subject := range subjects {
		selector := fields.Set{"involvedObject.kind": subject.Kind, "involvedObject.name": subject.Name}
		if subject.UID != "" {
			selector["involvedObject.uid"] = string(subject.UID)
		}
		list, err := client.CoreV1().Events(g.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			e := &list.Items[i]
			ours := cluster.Rules.SchedulerNames.Has(e.ReportingController)
			// FailedScheduling repeats the pod's condition.
			if e.Reason != "FailedScheduling" && (ours || e.Type == v1.EventTypeWarning) {
				all = append(all, eventReport{Time: metav1.NewTime(refusal.LastSeen(e)), Reason: e.Reason, Message: e.Message})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b eventReport) int { return a.Time.Compare(b.Time.Time) })
	var latest []eventReport
	for _, e := range all {
		latest = append(slices.DeleteFunc(latest, func(earlier eventReport) bool { return earlier.Reason == e.Reason }), e)
	}
	return latest, nil
}
