package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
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
	field(w, "No gang", sentence(r.NoGang))
	state := string(s.State)
	if r.Started != nil && s.State == snapshot.Running {
		state += " for " + age(r.Started.Time)
	}
	if since := g.Tally().Since; !since.IsZero() && s.State != snapshot.Running {
		state += ", pending for " + age(since)
	}
	if pending := len(g.Pending()); pending > 0 && s.State == snapshot.Running {
		state += ", and " + gang.Quantify(pending, "pod") + " above its minimum pending"
	} else if s.Reason != "" && string(s.Reason) != string(s.State) {
		state += ": " + string(s.Reason)
	}
	field(w, "State", state)
	field(w, "Phase", string(s.Phase))
	field(w, "Warning", r.Warnings...)
	field(w, "Health", s.Degraded.summary())
	field(w, "Preempted", r.Preempted.summary())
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
	field(w, "Runs on", c.list(inPods(r.Nodes)))
	field(w, "Spans", r.Span)
	field(w, "Ends", r.describeEnd())
	if r.Explanation != nil {
		r.Explanation.print(w, c.list)
	}

	// The Event of the present wait adds only its figures, and a plan has newer ones.
	c.printEvents(slices.DeleteFunc(r.Events, func(e eventReport) bool {
		return e.Message == s.Message || r.Explanation != nil && e.Reason == string(s.Reason) || s.State == snapshot.Running && gang.Reason(e.Reason).LacksRoom()
	}))
	field(w, "Not read", r.Unread...)
	return nil
}

// printEvents leaves out those that have a line of their own.
func (c *whyCommand) printEvents(events []eventReport) {
	events = slices.DeleteFunc(events, func(e eventReport) bool {
		return e.Reason == estimate.EventReason || e.Reason == lifecycle.ReasonPodsPreempted || e.Reason == status.ReasonPreempted
	})
	if !c.wide {
		events = events[max(len(events)-shownEvents, 0):]
	}
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s ago, %s: %s", age(e.Time.Time), e.Reason, e.Message))
	}
	field(c.Out, "Events", lines...)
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
	field(w, "Preempts", list(inPods(e.Preempts)))
	field(w, "Fits on", list(inPods(e.Nodes)))
	field(w, "Spans", e.Span)
	var closed []string
	for _, c := range e.Closed {
		closed = append(closed, describeClosed(c, list))
	}
	field(w, "Kept off", closed...)
	field(w, "In use by", list(inPods(e.Users)))
	field(w, "Held for", list(inPods(e.Held)))
	field(w, "Behind", list(e.Ahead))
	if e.NoRoom && len(e.Nodes) == 0 {
		field(w, "Starts with", e.summary(list))
	}
}

func describeClosed(c dryrun.Closed, list func([]string) string) string {
	var causes []string
	if c.Cordoned {
		causes = append(causes, "a cordon")
	}
	for _, taint := range c.Taints {
		causes = append(causes, "the taint "+taint)
	}
	return list(c.Nodes) + ", by " + strings.Join(causes, " and ")
}
