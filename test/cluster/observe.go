package cluster

import (
	"context"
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
func (p *Process) Alarms() (lines []string) {
	for line := range strings.Lines(p.Log()) {
		for _, sign := range []string{"is forbidden: User", "panic", "not forgotten", "cache is corrupted", "DATA RACE"} {
			if strings.Contains(line, sign) {
				lines = append(lines, strings.TrimSpace(line))
				break
			}
		}
	}
	return lines
}
