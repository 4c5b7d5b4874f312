package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"muster.dev/muster/internal/replay"
)

func (c *replayCommand) print(result replay.Result, title string) error {
	if c.format == "csv" {
		return result.WriteCSV(c.Out)
	}
	r := result.Report()
	if c.format == "json" {
		encoder := json.NewEncoder(c.Out)
		encoder.SetIndent("", "    ")
		return encoder.Encode(r)
	}
	fmt.Fprintf(c.Out, "%s\n\n", title)
	t := (&output{}).newTable(c.Out, []string{"GPUs", "Jobs", "Mean wait", "Median", "95th percentile", "Longest", "Slowdown"})
	for _, w := range append(r.BySize, r.All) {
		t.add(w.GPUs, strconv.Itoa(w.Jobs), waited(w.Mean), waited(w.Median), waited(w.P95), waited(w.Longest), fmt.Sprintf("%.1f", w.Slowdown))
	}
	if err := t.flush(); err != nil {
		return err
	}
	fmt.Fprintln(c.Out)
	field(c.Out, "Slowdown", fmt.Sprintf("%.1f, the mean bounded slowdown", r.All.Slowdown))
	field(c.Out, "Utilisation", fmt.Sprintf("%.1f%% of the GPUs", 100*r.Utilisation))
	if racks := r.Racks; racks != nil {
		field(c.Out, "Racks", fmt.Sprintf("%d of the %d jobs on several nodes got the fewest racks possible (%.1f%%). They span %.2f in the mean.",
			racks.Fewest, racks.Jobs, 100*float64(racks.Fewest)/float64(max(racks.Jobs, 1)), racks.Mean))
	}
	if e := r.Estimates; e != nil {
		field(c.Out, "Estimates", fmt.Sprintf("%d of %d sampled jobs that had to wait were given a start. The error was %s in the median, of a wait of %s, "+
			"and %s at the 90th percentile. %.0f%% started no later than they were told.", e.Known, e.Asked, waited(e.MedianError), waited(e.MedianWait), waited(e.P90Error), 100*e.InTime))
	}
	return nil
}

func waited(seconds float64) string {
	const secondsAreShownUpTo, hour = 9999, 3600
	if seconds <= secondsAreShownUpTo {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return fmt.Sprintf("%.1f h", seconds/hour)
}

// progressBar redraws one line, and ends it when all is done.
type progressBar struct {
	out     io.Writer
	percent int
}

func (p *progressBar) show(done, all int) {
	const width = 50
	if percent := 100 * done / all; percent > p.percent {
		p.percent = percent
		fmt.Fprintf(p.out, "\r[%-*s] %3d%% of %d jobs", width, strings.Repeat("#", width*percent/100), percent, all)
	}
	if done == all {
		fmt.Fprintln(p.out)
	}
}
