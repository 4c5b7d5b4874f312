package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// measure runs every trial that the options ask for.
func measure(ctx context.Context, o options) (results, error) {
	r := results{Machine: describeMachine(), Runs: o.runs, Scale: o.scale}
	if o.profileDir != "" {
		if err := os.MkdirAll(o.profileDir, 0o755); err != nil {
			return r, err
		}
	}
	for _, l := range o.loads {
		result, err := measureLoad(ctx, l, o)
		if err != nil {
			return r, err
		}
		r.Loads = append(r.Loads, result)
		// After each load, so that a failure does not lose the ones before it.
		if err := r.save(o.out); err != nil {
			return r, err
		}
	}
	return r, nil
}

func measureLoad(ctx context.Context, l load, o options) (loadResult, error) {
	result := loadResult{load: l, Samples: map[contestant][]sample{}}
	byScheduler := templates{}
	defer byScheduler.remove()
	// The contestants take turns, so that a slow spell of the machine hits them alike.
	for run := range o.runs {
		for _, c := range o.contestants {
			if c == floor && !l.hasFloor() {
				continue
			}
			s, err := runTrial(ctx, byScheduler, &trial{load: l, contestant: c, muster: o.muster, patience: o.patience}, fmt.Sprintf("run %d of %d", run+1, o.runs))
			if err != nil {
				return result, err
			}
			result.Samples[c] = append(result.Samples[c], s)
		}
	}
	if o.profileDir == "" {
		return result, nil
	}
	busy, _ := result.spread(muster, busyTime)
	p := newProfiler(filepath.Join(o.profileDir, l.Name), busy.max)
	_, err := runTrial(ctx, byScheduler, &trial{load: l, contestant: muster, muster: o.muster, patience: o.patience, profiler: p}, "profiled")
	return result, err
}

func runTrial(ctx context.Context, byScheduler templates, t *trial, label string) (s sample, err error) {
	name := fmt.Sprintf("%s, %s, %s", t.load.Name, t.contestant, label)
	began := time.Now()
	if t.template, err = byScheduler.get(ctx, t.load, t.contestant.schedulerName()); err == nil {
		s, err = t.run(ctx)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", name, err)
	}
	fmt.Fprintf(os.Stderr, "%s: %s (set-up %.0f s, %.0f s in all)\n",
		name, brief(t.load, s), t.started.Sub(began).Seconds(), time.Since(began).Seconds())
	return s, nil
}
