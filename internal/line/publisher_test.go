package line

import (
	"context"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

func TestWhenAChangeIsPublished(t *testing.T) {
	at := time.Unix(1_700_000_000, 0)
	last := publication{estimate.Outlook{Place: 100, Start: at.Add(10 * time.Hour)}, at}
	for name, test := range map[string]struct {
		next  estimate.Outlook
		after time.Duration
	}{
		"none":               {last.Outlook, repeatInterval},
		"a few seconds":      {estimate.Outlook{Place: 100, Start: last.Start.Add(time.Second)}, repeatInterval},
		"one place":          {estimate.Outlook{Place: 99, Start: last.Start}, 99 * minInterval},
		"half of the places": {estimate.Outlook{Place: 50, Start: last.Start}, minInterval},
		"most of the wait":   {estimate.Outlook{Place: 100, Start: at.Add(time.Hour)}, minInterval},
		"no start any more":  {estimate.Outlook{Place: 100, Unknown: "why"}, minInterval},
	} {
		if last.isOutdatedBy(test.next, at.Add(test.after-time.Second)) || !last.isOutdatedBy(test.next, at.Add(test.after)) {
			t.Errorf("%s: it is not published after %s", name, test.after)
		}
	}
}

func TestAGangThatSeemsToFitIsToldSoOnlyIfThatLasts(t *testing.T) {
	now, pod := time.Unix(1_700_000_000, 0), &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "member"}}
	line := estimate.New(estimate.Cluster{
		Now: now, Args: &config.MusterArgs{}, Nodes: []estimate.Node{{Node: &v1.Node{}, Allocatable: order.Amounts{"cpu": 1}}},
		Requests: func(*v1.Pod) order.Amounts { return order.Amounts{"cpu": 1} },
		Waiting:  []estimate.Waiting{{Goal: &gang.Goal{Members: []types.UID{pod.UID}, Need: 1}, Pods: []*v1.Pod{pod}, Refused: true}},
	})
	events := 0
	p := Publisher{Record: func(context.Context, gang.ID, *v1.Pod, string, string) error {
		events++
		return nil
	}}
	for want := range 2 {
		if p.publish(t.Context(), line, func() bool { return true }, now); events != want {
			t.Errorf("estimate %d has led to %d Events", want+1, events)
		}
	}
}
