package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/refusal"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
)

// lineReport is what a gang that waits for room can expect.
type lineReport struct {
	PlaceInLine   int          `json:"placeInLine,omitempty"`
	ExpectedStart *metav1.Time `json:"expectedStart,omitempty"`
	// NoExpectedStart says why there is none.
	NoExpectedStart string `json:"noExpectedStart,omitempty"`
}

func newLineReport(o estimate.Outlook) lineReport {
	return lineReport{PlaceInLine: o.Place, ExpectedStart: timeOrNil(o.Start), NoExpectedStart: o.Unknown}
}

// cells returns the place and the start, for a table.
func (r lineReport) cells() []string {
	switch {
	case r.PlaceInLine == 0:
		return []string{"-", "-"}
	case r.ExpectedStart == nil:
		return []string{strconv.Itoa(r.PlaceInLine), "unknown"}
	}
	return []string{strconv.Itoa(r.PlaceInLine), until(r.ExpectedStart.Time)}
}

func (r lineReport) summary() string {
	switch {
	case r.PlaceInLine == 0:
		return ""
	case r.ExpectedStart == nil:
		return fmt.Sprintf("Number %d. Its start cannot be estimated, since %s.", r.PlaceInLine, r.NoExpectedStart)
	}
	return fmt.Sprintf("Number %d, and expected to start in %s, at %s.", r.PlaceInLine, r.cells()[1], r.ExpectedStart.UTC().Format(time.RFC3339))
}

// published is the scheduler's Events about the line, the latest first, by the object that they are about.
type published map[types.UID][]*v1.Event

// published is empty if the caller may not read Events.
func (s *common) published(ctx context.Context, namespace string) published {
	events, _ := s.listEvents(ctx, namespace, fields.Set{"reason": estimate.EventReason})
	p := published{}
	for i := range slices.Backward(events) {
		e := &events[i]
		p[e.InvolvedObject.UID] = append(p[e.InvolvedObject.UID], e)
	}
	return p
}

// of returns what the scheduler has last said of a gang's present wait.
func (p published) of(g *snapshot.Gang) (_ estimate.Outlook, found bool) {
	for _, e := range p[cmp.Or(g.UID, status.EventTarget(g.Goal()[0]).UID)] {
		if outlook, about := estimate.Parse(g.ID, e.Message); about && !refusal.LastSeen(e).Before(g.Tally().Since) {
			return outlook, true
		}
	}
	return estimate.Outlook{}, false
}

// places returns the published place of each gang that waits for room.
func (p published) places(gangSet *snapshot.GangSet) map[gang.ID]int {
	places := map[gang.ID]int{}
	for _, g := range gangSet.Queue() {
		outlook, _ := p.of(g)
		places[g.ID] = outlook.Place
	}
	return places
}
