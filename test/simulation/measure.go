package main

import (
	"math"
	"slices"
	"time"
)

// warmUp is the share of the arrival window that is not measured.
const warmUp = 0.1

// outcome is what one run gave.
type outcome struct {
	// use is the percentage of GPU time that jobs had.
	use float64
	// waits are in hours, by size.
	waits [][]float64
	// unstarted counts by size those that still waited at the last arrival.
	unstarted []int
}

func run(w workload, p policy) outcome {
	jobs := w.generate()
	simulate(p, w.nodes, jobs, jobs[len(jobs)-1].arrives)
	return measure(w.nodes, jobs)
}

// measure stops at the last arrival, because a cluster that drains starts even the jobs that it has starved.
func measure(nodes int, jobs []*job) outcome {
	to := jobs[len(jobs)-1].arrives
	from := epoch.Add(scale(to.Sub(epoch), warmUp))
	within := func(t time.Time) time.Duration { return min(max(t.Sub(from), 0), to.Sub(from)) }

	o := outcome{waits: make([][]float64, len(sizes)), unstarted: make([]int, len(sizes))}
	for _, j := range jobs {
		waited := j.started
		if j.nodes == nil || j.started.After(to) {
			waited = to
			o.unstarted[j.size]++
		} else {
			o.use += float64(j.pods) * float64(j.gpus) * (within(j.ends()) - within(j.started)).Hours()
		}
		if !j.arrives.Before(from) {
			o.waits[j.size] = append(o.waits[j.size], waited.Sub(j.arrives).Hours())
		}
	}
	o.use *= 100 / (float64(nodes*gpusPerNode) * to.Sub(from).Hours())
	return o
}

// percentile goes by the nearest rank.
func percentile(values []float64, p float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}

// series is the outcomes of one policy, by seed.
type series struct {
	name string
	runs []outcome
}

// figure is a mean over seeds, and its standard deviation.
type figure struct{ mean, spread float64 }

func (s series) figure(of func(outcome) float64) (f figure) {
	n := float64(len(s.runs))
	for _, o := range s.runs {
		f.mean += of(o) / n
	}
	for _, o := range s.runs {
		f.spread += math.Pow(of(o)-f.mean, 2) / max(n-1, 1)
	}
	f.spread = math.Sqrt(f.spread)
	return f
}

func (s series) use() figure { return s.figure(func(o outcome) float64 { return o.use }) }

func (s series) wait(size int, p float64) figure {
	return s.figure(func(o outcome) float64 { return percentile(o.waits[size], p) })
}

func (s series) unstarted(size int) figure {
	return s.figure(func(o outcome) float64 { return float64(o.unstarted[size]) })
}
