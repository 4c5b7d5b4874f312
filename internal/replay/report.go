package replay

import (
	"encoding/csv"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shortestRuntime bounds the slowdown, which a job of one second would otherwise dominate.
const shortestRuntime = 10 * time.Second

// Report sums a replay up. Its times are in seconds.
type Report struct {
	All    Waits   `json:"all"`
	BySize []Waits `json:"bySize"`
	// Utilisation is the fraction of the GPUs that is in use, from the first submission to the last end.
	Utilisation float64 `json:"utilisation"`
	// Racks is nil without a network, and Estimates if no start was estimated.
	Racks     *Racks     `json:"racks,omitempty"`
	Estimates *Estimates `json:"estimates,omitempty"`
}

// Waits are those of the jobs of some sizes.
type Waits struct {
	GPUs    string  `json:"gpus"`
	Jobs    int     `json:"jobs"`
	Mean    float64 `json:"meanWait"`
	Median  float64 `json:"medianWait"`
	P95     float64 `json:"p95Wait"`
	Longest float64 `json:"longestWait"`
	// Slowdown is the mean of max(1, (wait + runtime) / max(10 s, runtime)).
	Slowdown float64 `json:"boundedSlowdown"`
}

// Estimates compares the starts that waiting jobs were told at their submission with those that they got.
type Estimates struct {
	// Asked is how many jobs were sampled, and Known how many of them got a time.
	Asked int `json:"asked"`
	Known int `json:"known"`
	// MedianError and P90Error are absolute. InTime is the fraction that started no more than a minute late.
	MedianError float64 `json:"medianError"`
	P90Error    float64 `json:"p90Error"`
	MedianWait  float64 `json:"medianWait"`
	InTime      float64 `json:"inTime"`
}

// Report returns the figures.
func (r Result) Report() Report {
	report := Report{All: waitsOf("all", r.Runs), Estimates: estimatesOf(r.Runs)}
	// Each class of sizes goes up to four times the one before.
	classes := map[int][]Run{}
	var used float64
	first, last := r.Runs[0].Submit, time.Duration(0)
	for _, run := range r.Runs {
		class := (bits.Len64(uint64(run.GPUs-1)) + 1) / 2
		classes[class] = append(classes[class], run)
		used, first, last = used+float64(run.GPUs)*run.Runtime.Seconds(), min(first, run.Submit), max(last, run.Start+run.Runtime)
	}
	for class := 0; len(report.BySize) < len(classes); class++ {
		name := "1"
		if most := int64(1) << (2 * class); class > 0 {
			name = fmt.Sprintf("%d-%d", most/4+1, most)
		}
		if runs := classes[class]; runs != nil {
			report.BySize = append(report.BySize, waitsOf(name, runs))
		}
	}
	report.Utilisation = used / (float64(r.Nodes) * float64(r.GPUsPerNode) * (last - first).Seconds())
	if r.Network != nil {
		report.Racks = r.Network.racksOf(r.Runs)
	}
	return report
}

func waitsOf(name string, runs []Run) Waits {
	w, waits := Waits{GPUs: name, Jobs: len(runs)}, make([]float64, len(runs))
	for i, run := range runs {
		waits[i] = run.Wait().Seconds()
		w.Mean += waits[i] / float64(len(runs))
		w.Slowdown += max(1, (run.Wait()+run.Runtime).Seconds()/max(run.Runtime, shortestRuntime).Seconds()) / float64(len(runs))
	}
	w.Median, w.P95, w.Longest = percentile(waits, 50), percentile(waits, 95), percentile(waits, 100)
	return w
}

// percentile sorts the values.
func percentile(values []float64, percent int) float64 {
	slices.Sort(values)
	return values[(len(values)*percent+99)/100-1]
}

func estimatesOf(runs []Run) *Estimates {
	var e Estimates
	var errors, waits []float64
	for _, run := range runs {
		if run.Asked {
			e.Asked++
		}
		if !run.Known {
			continue
		}
		errors, waits = append(errors, (run.Start-run.Expected).Abs().Seconds()), append(waits, run.Wait().Seconds())
		if run.Start <= run.Expected+time.Minute {
			e.InTime++
		}
	}
	if e.Known = len(errors); e.Known == 0 {
		return nil
	}
	e.MedianError, e.P90Error, e.MedianWait, e.InTime = percentile(errors, 50), percentile(errors, 90), percentile(waits, 50), e.InTime/float64(e.Known)
	return &e
}

// WriteCSV writes a line for each job, which ReadTrace can read again.
func (r Result) WriteCSV(w io.Writer) error {
	rows := [][]string{ownColumns}
	seconds := func(d time.Duration) string { return strconv.FormatInt(int64(d/time.Second), 10) }
	for _, run := range r.Runs {
		rows = append(rows, []string{asText(run.ID), seconds(run.Submit), seconds(run.Start), seconds(run.Start + run.Runtime), strconv.FormatInt(run.GPUs, 10)})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	if strings.IndexAny(name, "=+-@") == 0 {
		return "'" + name
	}
	return name
}
