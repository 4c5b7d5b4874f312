package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
)

// report gives the figures of each load, and then the verdicts on all.
func report(r results, render func(table) string) string {
	parts := []string{r.caption() + "\n"}
	verdicts := table{{"Load", "Target", "Measured", "Verdict"}}
	for _, l := range r.Loads {
		parts = append(parts, render(l.figures()))
		for _, v := range l.verdicts() {
			outcome := "missed"
			if v.met {
				outcome = "met"
			}
			verdicts = append(verdicts, []string{l.Name, v.target, v.measured, outcome})
		}
	}
	if len(verdicts) > 1 {
		parts = append(parts, render(verdicts))
	}
	return strings.Join(parts, "\n")
}

func (r results) caption() string {
	runs := "One run"
	if r.Runs > 1 {
		runs = fmt.Sprintf("Medians of %d runs, with the lowest and the highest,", r.Runs)
	}
	if r.Scale != 1 {
		runs += fmt.Sprintf(" at scale %g", r.Scale)
	}
	return fmt.Sprintf("%s on %s.", runs, r.Machine)
}

var reported = []figure{
	placingTime, firstBindingTime, throughput, smallGangTime, waitingGangTime, urgentPodTime,
	cpuTime, turnoverCPUTime, peakMemory, allWrites, writesPerPod, boundPods, scheduledEvents,
}

// figures has a column for each contestant that ran, and for Muster's ratio to it.
func (r loadResult) figures() table {
	header := []string{r.Name + ": " + r.title()}
	var present, others []contestant
	for _, c := range contestants {
		if len(r.Samples[c]) > 0 {
			present = append(present, c)
			header = append(header, c.title())
		}
	}
	for _, c := range present {
		if c != muster && len(r.Samples[muster]) > 0 {
			others = append(others, c)
			header = append(header, "Muster ÷ "+c.title())
		}
	}
	t := table{header}
	for _, f := range reported {
		var cells []string
		for _, c := range present {
			cells = append(cells, cell(spread.String)(r.spread(c, f)))
		}
		for _, c := range others {
			cells = append(cells, cell(times)(r.ratio(f, c)))
		}
		if strings.Join(cells, "") != "" {
			t = append(t, append([]string{f.name}, cells...))
		}
	}
	return t
}

// cell formats a value that may not apply.
func cell[T any](format func(T) string) func(T, bool) string {
	return func(value T, applies bool) string {
		if !applies {
			return ""
		}
		return format(value)
	}
}

// brief sums up a trial in a line.
func brief(l load, s sample) string {
	text := number(s.Seconds) + " s"
	switch l.Kind {
	case backlog:
		text = fmt.Sprintf("small gang %s s, waiting gang %s s", number(s.SmallGangSeconds), number(s.WaitingGangSeconds))
	case turnover:
		text = fmt.Sprintf("slowest start %s s, CPU meanwhile %s s", number(s.WaitingGangSeconds), number(s.TurnoverCPUSeconds))
	case stall:
		text = fmt.Sprintf("slowest urgent pod %s s", number(s.UrgentPodSeconds))
	}
	if s.CPUSeconds > 0 {
		text += fmt.Sprintf(", CPU %s s, writes %s", number(s.CPUSeconds), s.Writes)
	}
	return text
}

// A table is a header, followed by rows of the same length.
type table [][]string

func (t table) text() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	for _, row := range t {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // A Builder does not fail.
	return b.String()
}

func (t table) markdown() string {
	var b strings.Builder
	for i, row := range t {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&b, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	return b.String()
}

func (s spread) String() string {
	if number(s.min) == number(s.max) {
		return number(s.median)
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median), number(s.min), number(s.max))
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

// number drops the decimals that would be noise.
func number(x float64) string {
	switch {
	case x >= 100 || x == math.Trunc(x):
		return count(int(math.Round(x)))
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
