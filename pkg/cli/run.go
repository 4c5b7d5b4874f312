package cli

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/internal/cli/snapshot"
)

// runReport is where a gang's bound members run, and for how long.
type runReport struct {
	// Nodes counts them by node.
	Nodes   map[string]int `json:"nodes,omitempty"`
	Started *metav1.Time   `json:"started,omitempty"`
	// DeclaredEnd is nil unless all of them declare one.
	DeclaredEnd *metav1.Time `json:"declaredEnd,omitempty"`
}

func newRunReport(g *snapshot.Gang) runReport {
	started, ends := g.Run()
	return runReport{Nodes: nodesOf(g.Members().PlacedPods()), Started: timeOrNil(started), DeclaredEnd: timeOrNil(ends)}
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

// runCells returns the time that it has run, the time that it has left and its number of nodes, for a table.
func (r runReport) runCells() []string {
	switch {
	case r.Started == nil:
		return []string{"-", "-", "-"}
	case r.DeclaredEnd == nil:
		return []string{age(r.Started.Time), "unknown", strconv.Itoa(len(r.Nodes))}
	case r.DeclaredEnd.Time.Before(time.Now()):
		return []string{age(r.Started.Time), "overdue", strconv.Itoa(len(r.Nodes))}
	}
	return []string{age(r.Started.Time), until(r.DeclaredEnd.Time), strconv.Itoa(len(r.Nodes))}
}

func (r runReport) describeEnd() string {
	switch {
	case r.DeclaredEnd == nil:
		return ""
	case r.DeclaredEnd.Time.Before(time.Now()):
		return fmt.Sprintf("Its declared end passed %s ago.", age(r.DeclaredEnd.Time))
	}
	return fmt.Sprintf("In %s, at %s, as it has declared.", until(r.DeclaredEnd.Time), r.DeclaredEnd.UTC().Format(time.RFC3339))
}
