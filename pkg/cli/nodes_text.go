package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

const (
	// maxLines is how many lines are drawn before those that look alike become one.
	maxLines = 40
	maxBar   = 32
	// marks are for what is used, held, closed and free. They need neither colour nor a font.
	marks = "#=x."
)

func (c *nodesCommand) draw(rooms []*roomReport) error {
	lines, notes := withBars(rooms), []string(nil)
	if unit := markUnit(rooms); unit > 1 {
		notes = append(notes, fmt.Sprintf("A mark stands for about %s.", quantity(rooms[0].Resource, unit)))
	}
	if len(lines) > maxLines && !c.wide {
		lines = fold(lines)
	}
	if len(lines) < len(rooms) {
		notes = append(notes, "Lines that look alike are added up; -o wide shows each.")
	}
	return c.printLines(cmp.Or(c.by, "Node"), lines, sumOf(rooms), notes)
}

func sumOf(rooms []*roomReport) *roomReport {
	sum := newRoom("", rooms[0].Resource)
	for _, r := range rooms {
		sum.add(r)
	}
	return sum
}

// markUnit returns what a mark stands for: one piece, or as many as it takes.
func markUnit(rooms []*roomReport) float64 {
	largest := 0.0
	for _, r := range rooms {
		largest = max(largest, r.Total, r.Used)
	}
	return math.Ceil(largest / maxBar)
}

func withBars(rooms []*roomReport) (lines []line) {
	unit := markUnit(rooms)
	for _, r := range rooms {
		lines = append(lines, line{r, bar(r, unit)})
	}
	return lines
}

func (c *nodesCommand) printLines(heading string, lines []line, sum *roomReport, notes []string) error {
	show := func(amount float64) string { return quantity(sum.Resource, amount) }
	t := c.newTable(c.Out, []string{heading, "Room", "Used", "Held", "Free", "Gangs"})
	for _, r := range lines {
		var gangs []string
		for _, name := range mostFirst(r.Holders) {
			gangs = append(gangs, fmt.Sprintf("%s (%s held)", name, withUnit(sum.Resource, r.Holders[name])))
		}
		for _, name := range mostFirst(r.Users) {
			gangs = append(gangs, fmt.Sprintf("%s (%s)", name, withUnit(sum.Resource, r.Users[name])))
		}
		t.addIndented(r.Name, r.bar, show(r.Used), show(r.Held), show(r.Free), cmp.Or(c.list(gangs), "-"))
	}
	if err := t.flush(); err != nil || c.noHeaders {
		return err
	}

	closed := ""
	if sum.Closed > 0 {
		closed = fmt.Sprintf(", %s cordoned or not ready (x)", show(sum.Closed))
	}
	fmt.Fprintf(c.Out, "\n%s %s on %s: %s used (#), %s held (=)%s, %s free (.)\n",
		show(sum.Total), sum.Resource, gang.Quantify(sum.Nodes, "node"), show(sum.Used), show(sum.Held), closed, show(sum.Free))
	for _, note := range notes {
		fmt.Fprintln(c.Out, note)
	}
	return nil
}

// line is a roomReport with its bar.
type line struct {
	*roomReport
	bar string
}

// fold adds up the lines that look alike, and puts the emptiest first.
func fold(lines []line) (folded []line) {
	byBar := map[string][]line{}
	for _, l := range lines {
		byBar[l.bar] = append(byBar[l.bar], l)
	}
	emptiestFirst := func(a, b string) int {
		return cmp.Or(strings.Count(b, ".")-strings.Count(a, "."), cmp.Compare(b, a))
	}
	for _, bar := range slices.SortedFunc(maps.Keys(byBar), emptiestFirst) {
		alike := byBar[bar]
		sum := newRoom(alike[0].Name, alike[0].Resource)
		for _, l := range alike {
			sum.add(l.roomReport)
		}
		if len(alike) > 1 {
			sum.Name += fmt.Sprintf(" and %d more", len(alike)-1)
		}
		folded = append(folded, line{sum, bar})
	}
	return folded
}

// bar rounds up as it goes, so that no mark says free for room that is partly taken.
func bar(r *roomReport, unit float64) string {
	var b strings.Builder
	sum := 0.0
	for i, amount := range []float64{r.Used, r.Held, r.Closed, r.Free} {
		sum += amount
		b.WriteString(strings.Repeat(marks[i:i+1], int(math.Ceil(sum/unit-1e-9))-b.Len()))
	}
	return b.String()
}

func quantity(resource v1.ResourceName, amount float64) string {
	if resource == v1.ResourceMemory || resource == v1.ResourceEphemeralStorage || strings.HasPrefix(string(resource), v1.ResourceHugePagesPrefix) {
		return strconv.FormatFloat(math.Round(amount/(1<<30)*10)/10, 'f', -1, 64) + "Gi"
	}
	return strconv.FormatFloat(math.Round(amount*1000)/1000, 'f', -1, 64)
}

// withUnit returns an amount such as "4 GPUs" or "16Gi".
func withUnit(resource v1.ResourceName, amount float64) string {
	text, unit := quantity(resource, amount), "device"
	switch name := strings.ToLower(string(resource)); {
	case strings.HasSuffix(text, "Gi"):
		return text
	case resource == v1.ResourceCPU:
		unit = "CPU"
	case resource == v1.ResourcePods:
		unit = "pod"
	case strings.HasSuffix(name, "gpu") || strings.HasPrefix(name, "gpu."):
		unit = "GPU"
	}
	if amount != 1 {
		unit += "s"
	}
	return text + " " + unit
}
