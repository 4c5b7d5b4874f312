package main

import (
	"fmt"
	"io"
	"strings"
)

func (f figure) String() string { return fmt.Sprintf("%.1f ± %.1f", f.mean, f.spread) }

// writeTable writes Markdown, with a column for each series.
func writeTable(w io.Writer, all []series) {
	row := func(name string, cell func(series) any) {
		fmt.Fprintf(w, "| %-37s |", name)
		for _, s := range all {
			fmt.Fprintf(w, " %-*v |", len(s.name), cell(s))
		}
		fmt.Fprintln(w)
	}
	row("", func(s series) any { return s.name })
	row(strings.Repeat("-", 37), func(s series) any { return strings.Repeat("-", len(s.name)) })
	row("GPU use, %", func(s series) any { return s.use() })
	for size := range sizes {
		row(sizes[size].name+": median wait, h", func(s series) any { return s.wait(size, 50) })
		row(sizes[size].name+": 95th percentile, h", func(s series) any { return s.wait(size, 95) })
	}
	row("Not started: all jobs", func(s series) any {
		return s.figure(func(o outcome) (jobs float64) {
			for _, n := range o.unstarted {
				jobs += float64(n)
			}
			return jobs
		})
	})
	row("Not started: half the cluster", func(s series) any { return s.unstarted(len(sizes) - 1) })
}
