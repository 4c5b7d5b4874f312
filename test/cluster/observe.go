package cluster

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Metric sums the samples of the process whose line starts with the prefix.
func (p *Process) Metric(ctx context.Context, prefix string) (sum float64, _ error) {
	metrics, err := p.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(metrics) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	return sum, nil
}

// Leads reports whether the process is a Muster that has begun to schedule.
func (p *Process) Leads() bool { return !p.Exited() && strings.Contains(p.Log(), "Scheduling gangs") }

// Alarms returns the lines of a scheduler's log that no fault excuses.
func (c *Cluster) Alarms(scheduler *Process) (lines []string) {
	signs := []string{"panic", "not forgotten", "cache is corrupted", "DATA RACE"}
	// An API server forbids everything until it has read the roles.
	if !c.restarted.Load() {
		signs = append(signs, "is forbidden: User")
	}
	for line := range strings.Lines(scheduler.Log()) {
		if slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}
