package main

import (
	"math"
	"math/rand/v2"
	"time"

	"muster.dev/muster/test/simcluster"
)

const (
	gpusPerNode = 8
	offeredLoad = 0.9

	// Runtimes are log-normal, whatever the size.
	medianRuntime          = time.Hour
	runtimeSigma           = 1.2
	minRuntime, maxRuntime = time.Minute, 24 * time.Hour

	// With poor declarations, a share of jobs declares its runtime times a factor between these.
	declaring            = 0.2
	minFactor, maxFactor = 0.5, 4.0
)

var epoch = simcluster.Epoch

// sizes are the kinds of job, with their shares. A shape is a number of pods, and the GPUs of each.
var sizes = []struct {
	name  string
	share float64
	shape func(r *rand.Rand, nodes int) (pods int, gpus int64)
}{
	{"1 GPU", 0.5, func(*rand.Rand, int) (int, int64) { return 1, 1 }},
	{"2 or 4 GPUs", 0.25, func(r *rand.Rand, _ int) (int, int64) { return 1, 2 << r.IntN(2) }},
	{"1 node", 0.15, func(*rand.Rand, int) (int, int64) { return 1, gpusPerNode }},
	{"2 to 8 nodes", 0.095, func(r *rand.Rand, _ int) (int, int64) { return 2 << r.IntN(3), gpusPerNode }},
	{"Half the cluster", 0.005, func(_ *rand.Rand, nodes int) (int, int64) { return nodes / 2, gpusPerNode }},
}

type job struct {
	arrives time.Time
	// size is an index into sizes.
	size int
	pods int
	gpus int64
	// declared is what the job says of its runtime, or zero.
	runtime, declared time.Duration

	started time.Time
	nodes   []int
}

func (j *job) ends() time.Time { return j.started.Add(j.runtime) }

// workload is a cluster and the jobs that come to it.
type workload struct {
	nodes, jobs int
	// truthful has every job declare its true runtime.
	truthful bool
	seed     uint64
}

// generate returns the jobs in order of arrival. A seed gives the same ones whatever they declare.
func (w workload) generate() []*job {
	r := rand.New(rand.NewPCG(w.seed, 0))
	jobs, offsets := make([]*job, w.jobs), make([]float64, w.jobs)
	var clock, work float64
	for i := range jobs {
		j := &job{}
		for x := r.Float64(); j.size < len(sizes)-1 && x >= sizes[j.size].share; j.size++ {
			x -= sizes[j.size].share
		}
		j.pods, j.gpus = sizes[j.size].shape(r, w.nodes)
		j.runtime = min(max(scale(medianRuntime, math.Exp(runtimeSigma*r.NormFloat64())), minRuntime), maxRuntime)
		declares, factor := r.Float64() < declaring, minFactor*math.Pow(maxFactor/minFactor, r.Float64())
		if w.truthful {
			j.declared = j.runtime
		} else if declares {
			j.declared = scale(j.runtime, factor)
		}
		clock += r.ExpFloat64()
		work += float64(j.pods) * float64(j.gpus) * j.runtime.Seconds()
		jobs[i], offsets[i] = j, clock
	}
	// Arrivals are stretched so that each seed offers exactly the same load.
	window := work / (offeredLoad * float64(w.nodes*gpusPerNode))
	for i, j := range jobs {
		j.arrives = epoch.Add(scale(time.Second, offsets[i]/clock*window))
	}
	return jobs
}

// scale rounds to whole seconds, as the API does.
func scale(d time.Duration, factor float64) time.Duration {
	return time.Duration(float64(d) * factor).Round(time.Second)
}
