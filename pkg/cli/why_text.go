package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/pkg/gang"
)

// What fits on one screen. With -o wide, all is shown.
const shownRoles, shownEvents = 8, 3

func (c *whyCommand) print(r whyReport, g *snapshot.Gang) error {
	w, s := c.Out, r.Status
	if g.Plain {
		field(w, "Pod", fmt.Sprintf("%s, which has no gang, priority %d", r.Name, s.Priority))
	} else {
		field(w, "Gang", fmt.Sprintf("%s (%s), priority %d", r.Name, s.Source, s.Priority))
	}
	state := string(s.State)
	if since := g.Tally().Since; !since.IsZero() && s.State != snapshot.Running {
		state += ", pending for " + age(since)
	}
	if s.Reason != "" && string(s.Reason) != string(s.State) {
		state += ": " + string(s.Reason)
	}
	field(w, "State", state)
	field(w, "Phase", string(s.Phase))
	field(w, "Health", s.Degraded.summary())
	field(w, "Message", s.Message)
	if s.Reason == "" && r.Explanation != nil {
		field(w, "Message", "None yet. If that lasts, check that the scheduler runs.")
	}
	field(w, "In line", r.summary())
	field(w, "Share", r.Share)
	if len(g.Unread) == 0 && s.Minimum > 0 {
		if err := c.printRoles(r.Roles); err != nil {
			return err
		}
	}
	if r.Explanation != nil {
		r.Explanation.print(w, c.list)
	}

	// The Event of the present wait adds only its figures, and a plan has newer ones.
	events := slices.DeleteFunc(r.Events, func(e eventReport) bool {
		return e.Message == s.Message || e.Reason == estimate.EventReason || r.Explanation != nil && e.Reason == string(s.Reason)
	})
	if !c.wide {
		events = events[max(len(events)-shownEvents, 0):]
	}
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s ago, %s: %s", age(e.Time.Time), e.Reason, e.Message))
	}
	field(w, "Events", lines...)
	field(w, "Not read", r.Unread...)
	return nil
}

func (c *whyCommand) printRoles(roles []roleReport) error {
	var text strings.Builder
	t := c.newTable(&text, []string{"Role", "Min", "Bound", "Pending", "Missing", "Each asks for"})
	// The whole gang stays on top, and then comes what lacks most.
	slices.SortStableFunc(roles[1:], func(a, b roleReport) int { return cmp.Or(b.Missing-a.Missing, b.Pending-a.Pending) })
	for i, role := range roles {
		if i == shownRoles && !c.wide {
			t.add(fmt.Sprintf("%d more", len(roles)-i))
			break
		}
		name, sizes := strings.NewReplacer(gang.RoleKind+" ", "", `"`, "").Replace(role.Name), "-"
		if len(role.Requests) > 0 {
			sizes = role.Requests[0]
		}
		if others := len(role.Requests) - 1; others > 0 {
			sizes += ", or " + gang.Quantify(others, "other size")
		}
		t.add(cmp.Or(name, "(all)"), strconv.Itoa(role.Minimum), strconv.Itoa(role.Bound), strconv.Itoa(role.Pending), strconv.Itoa(role.Missing), sizes)
	}
	if err := t.flush(); err != nil {
		return err
	}
	label := "Pods:"
	for line := range strings.Lines(text.String()) {
		fmt.Fprintf(c.Out, "%-*s%s", labelWidth, label, line)
		label = ""
	}
	return nil
}

func (e *explanation) print(w io.Writer, list func([]string) string) {
	field(w, "Blocked", e.Blocked)
	field(w, "Preempts", list(counted(e.Preempts)))
	field(w, "Fits on", list(counted(e.Nodes)))
	field(w, "Spans", e.Span)
	field(w, "In use by", list(counted(e.Users)))
	field(w, "Held for", list(counted(e.Held)))
	field(w, "Behind", list(e.Ahead))
	if !e.NoRoom || len(e.Nodes) > 0 {
		return
	}
	var remedies []string
	if e.Growth != nil {
		remedies = append(remedies, gang.Quantify(e.Growth.Nodes, "more node")+" like "+e.Growth.Like)
	}
	if e.Awaited > 0 {
		remedy := "the end of " + gang.Quantify(e.Awaited, "running pod")
		if e.Until != nil {
			remedy += " (the last declared end is in " + duration.HumanDuration(time.Until(e.Until.Time)) + ")"
		}
		remedies = append(remedies, remedy)
	}
	field(w, "Starts with", cmp.Or(strings.Join(remedies, ", or "), "neither a copy of a present node nor the end of pods that finish by themselves was found to help"))
}
