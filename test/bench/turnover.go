package main

import (
	"context"
	"time"
)

const turnoverRounds = 15

func (l load) rounds() int { return min(turnoverRounds, l.Gangs) }

// runTurnover waits until the scheduler has found no room for the gangs. Then, in each
// round, it frees the nodes for one gang, waits for a gang to start, and pauses.
func (t *trial) runTurnover(ctx context.Context) (s sample, err error) {
	if _, err := t.awaitQuiet(ctx); err != nil {
		return s, err
	}
	const cpuMetric = "process_cpu_seconds_total"
	before, err := t.scheduler.Metric(ctx, cpuMetric)
	if err != nil {
		return s, err
	}
	for range t.load.rounds() {
		var freed time.Time
		for range t.load.Size {
			freed = time.Now()
			if err := t.deleteFiller(ctx); err != nil {
				return s, err
			}
		}
		s.Bound += t.load.Size
		bindings, err := t.awaitBindings(ctx, s.Bound)
		if err != nil {
			return s, err
		}
		s.WaitingGangSeconds = max(s.WaitingGangSeconds, bindings[s.Bound-1].at.Sub(freed).Seconds())
		time.Sleep(freeInterval)
	}
	if _, err := t.awaitQuiet(ctx); err != nil {
		return s, err
	}
	after, err := t.scheduler.Metric(ctx, cpuMetric)
	s.TurnoverCPUSeconds = after - before
	return s, err
}
