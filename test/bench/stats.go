package main

import "slices"

// A spread sums up one figure over the runs.
type spread struct {
	min, median, max float64
}

// spreadOf needs at least one value.
func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return spread{min: sorted[0], median: (sorted[(n-1)/2] + sorted[n/2]) / 2, max: sorted[n-1]}
}

// A figure is a number that is read from a sample.
type figure struct {
	name string
	of   func(load, sample) float64
}

var (
	placingTime = figure{"Time (s)", func(_ load, s sample) float64 { return s.Seconds }}
	throughput  = figure{"Pods a second", func(_ load, s sample) float64 {
		if s.Seconds == 0 {
			return 0
		}
		return float64(s.Bound) / s.Seconds
	}}
	firstBindingTime = figure{"Time to the first binding (s)", func(_ load, s sample) float64 { return s.FirstBindingSeconds }}
	smallGangTime    = figure{"Slowest small gang (s)", func(_ load, s sample) float64 { return s.SmallGangSeconds }}
	waitingGangTime  = figure{"Gang that finally fits (s)", func(_ load, s sample) float64 { return s.WaitingGangSeconds }}
	urgentPodTime    = figure{"Slowest urgent pod (s)", func(_ load, s sample) float64 { return s.UrgentPodSeconds }}
	turnoverCPUTime  = figure{"CPU while nodes free up (s)", func(_ load, s sample) float64 { return s.TurnoverCPUSeconds }}
	busyTime         = figure{"Time to the last write (s)", func(_ load, s sample) float64 { return s.BusySeconds }}
	cpuTime          = figure{"CPU (s)", func(_ load, s sample) float64 { return s.CPUSeconds }}
	peakMemory       = figure{"Peak memory (MiB)", func(_ load, s sample) float64 { return float64(s.PeakMemoryBytes) / (1 << 20) }}
	allWrites        = figure{"Writes", func(_ load, s sample) float64 { return float64(s.Writes.total()) }}
	writesPerPod     = figure{"Writes a pod", func(l load, s sample) float64 { return float64(s.Writes.total()) / float64(l.allPods()) }}
	boundPods        = figure{"Pods bound", func(_ load, s sample) float64 { return float64(s.Bound) }}
	scheduledEvents  = figure{"Scheduled events", func(_ load, s sample) float64 { return float64(s.ScheduledEvents) }}
)

// spread is false if the contestant did not run, or the figure does not apply to it.
func (r loadResult) spread(c contestant, f figure) (spread, bool) {
	var values []float64
	for _, s := range r.Samples[c] {
		values = append(values, f.of(r.load, s))
	}
	if len(values) == 0 {
		return spread{}, false
	}
	s := spreadOf(values)
	return s, s.max > 0
}

// ratio divides Muster's median by another contestant's.
func (r loadResult) ratio(f figure, other contestant) (float64, bool) {
	ours, ok := r.spread(muster, f)
	theirs, _ := r.spread(other, f)
	if !ok || theirs.median == 0 {
		return 0, false
	}
	return ours.median / theirs.median, true
}
