package cluster

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// labelPattern matches one label of a sample or a selector.
var labelPattern = regexp.MustCompile(`\w+="(?:[^"\\]|\\.)*"`)

// Metric sums the samples of the process that match a selector: a metric's name, optionally followed
// by labels as in name{label="value"}. A sample may have more labels than the selector gives.
func (p *Process) Metric(ctx context.Context, selector string) (float64, error) {
	metrics, err := p.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	return sumSamples(metrics, selector)
}

func sumSamples(metrics, selector string) (sum float64, _ error) {
	name, labels, _ := strings.Cut(selector, "{")
	wanted := labelPattern.FindAllString(labels, -1)
	for line := range strings.Lines(metrics) {
		rest, named := strings.CutPrefix(line, name)
		if !named || strings.IndexAny(rest, "{ ") != 0 || !sets.New(labelPattern.FindAllString(rest, -1)...).HasAll(wanted...) {
			continue
		}
		fields := strings.Fields(rest)
		value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}

// Leads reports whether the process is a Muster that has begun to schedule.
func (p *Process) Leads() bool { return !p.Exited() && strings.Contains(p.Log(), "Scheduling gangs") }

// Alarms returns the lines of a scheduler's log that show a bug, whatever faults were injected.
func (c *Cluster) Alarms(scheduler *Process) (lines []string) {
	markers := []string{"panic", "not forgotten", "cache is corrupted", "DATA RACE"}
	// An API server forbids everything until it has read the roles.
	if !c.restarted.Load() {
		markers = append(markers, "is forbidden: User")
	}
	for line := range strings.Lines(scheduler.Log()) {
		if slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(line, marker) }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
