package main

import "fmt"

// A verdict compares one of Muster's medians with its target.
type verdict struct {
	target, measured string
	met              bool
}

// verdicts leaves out the targets whose contestants did not run.
func (r loadResult) verdicts() []verdict {
	var verdicts []verdict
	compare := func(what string, f figure, other contestant, bound float64, atLeast bool) {
		ratio, ok := r.ratio(f, other)
		if !ok || bound == 0 {
			return
		}
		v := verdict{fmt.Sprintf("%s: at most %g× %s", what, bound, other.title()), times(ratio), ratio <= bound}
		switch {
		case atLeast:
			v.target, v.met = fmt.Sprintf("%s: at least %g× %s", what, bound, other.title()), ratio >= bound
		case bound < 1:
			v.target, v.measured = fmt.Sprintf("%s: %s needs at least %.3g× as much", what, other.title(), 1/bound), times(1/ratio)
		}
		verdicts = append(verdicts, v)
	}
	const atLeast, atMost = true, false
	t := r.Targets
	compare("Pods a second", throughput, stock, t.Speedup, atLeast)
	compare("Slowest small gang", smallGangTime, stock, t.StartTime, atMost)
	compare("Gang that finally fits", waitingGangTime, stock, t.StartTime, atMost)
	compare("Slowest urgent pod", urgentPodTime, stock, t.StartTime, atMost)
	compare("CPU", cpuTime, stock, t.CPU, atMost)
	compare("CPU while nodes free up", turnoverCPUTime, stock, t.CPU, atMost)
	compare("Memory", peakMemory, stock, t.Memory, atMost)
	compare("Writes", allWrites, stock, t.Writes, atMost)
	if written, ok := r.spread(muster, allWrites); ok && t.WritesEach > 0 {
		allowed := t.WritesEach * (r.pods() + r.Gangs)
		target := fmt.Sprintf("Writes: at most %[1]d a pod and %[1]d a gang (%[2]s)", t.WritesEach, count(allowed))
		verdicts = append(verdicts, verdict{target, number(written.median), written.median <= float64(allowed)})
	}
	compare("Goal for the time", placingTime, floor, t.Floor, atMost)
	return verdicts
}
