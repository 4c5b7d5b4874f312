package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"muster.dev/muster/internal/simcluster"
	"muster.dev/muster/pkg/apis/config"
)

// Runtimes is what the scheduler is told of how long jobs run.
type Runtimes string

// The choices.
const (
	Declared Runtimes = "declared"
	True     Runtimes = "true"
	None     Runtimes = "none"
)

// maxLength keeps times within what a time.Duration can hold.
const maxLength = 100 * 365 * 24 * time.Hour

// shortLine is the number of waiting jobs up to which any of them may be sampled.
const shortLine = 50

// Options describe the cluster.
type Options struct {
	Nodes       int
	GPUsPerNode int64
	Runtimes    Runtimes
	Args        config.MusterArgs
	// Network, unless nil, has a path for each node. The scheduler knows it unless its topology.levels is empty.
	Network Network
	// Estimates is for how many of the jobs, at most, a start is estimated when they are submitted.
	Estimates int
	// Progress, unless nil, is told of each start.
	Progress func(started, jobs int)
}

// Run is what has become of a job. Its times count as the job's own do.
type Run struct {
	Job
	Start time.Duration
	Nodes []int
	// Asked is set if it had to wait, and its start was estimated. Expected is that start, unless it was not Known.
	Asked, Known bool
	Expected     time.Duration
}

// Wait returns how long the job waited.
func (r Run) Wait() time.Duration { return r.Start - r.Submit }

// Result has the runs in the order of the trace.
type Result struct {
	Options
	Runs []Run
	// TooLarge is how many jobs are left out because they need more than the cluster has.
	TooLarge int
}

// replay is a cluster that runs a trace. A job's workload has its index as its name.
type replay struct {
	Result
	cluster *simcluster.Cluster
	// zero is the trace's time at the cluster's epoch.
	zero    time.Duration
	started int
}

// Replay runs the jobs until all have started. They have one priority, and each user has a namespace.
func Replay(ctx context.Context, jobs []Job, options Options) (Result, error) {
	r := &replay{Result: Result{Options: options}}
	for _, j := range jobs {
		if j.GPUs > int64(options.Nodes)*options.GPUsPerNode {
			r.TooLarge++
		} else {
			r.Runs = append(r.Runs, Run{Job: j})
		}
	}
	if len(r.Runs) == 0 {
		return Result{}, fmt.Errorf("every job needs more than the cluster's %d GPUs", int64(options.Nodes)*options.GPUsPerNode)
	}
	r.build()
	arrivals := make([]int, len(r.Runs))
	for i := range arrivals {
		arrivals[i] = i
	}
	slices.SortStableFunc(arrivals, func(a, b int) int { return cmp.Compare(r.Runs[a].Submit, r.Runs[b].Submit) })
	r.zero = r.Runs[arrivals[0]].Submit
	nextEstimate := 0
	for n, i := range arrivals {
		r.cluster.Run(max(r.Runs[i].Submit-r.now(), 0))
		r.submit(i)
		r.cluster.Run(0) // Jobs of the same second arrive one after the other.
		if r.Estimates > 0 && n%(len(arrivals)/r.Estimates+1) == 0 && n >= nextEstimate && r.Runs[i].Nodes == nil {
			r.estimate(i)
			// An estimate takes time with the square of the line's length, so a long line gets fewer.
			waiting := n + 1 - r.started
			nextEstimate = n + waiting*waiting/shortLine/shortLine
		}
		if ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
	}
	for r.started < len(r.Runs) && ctx.Err() == nil {
		if r.cluster.Now().Sub(simcluster.Epoch) > maxLength {
			return Result{}, errors.New("the jobs would take more than 100 years")
		}
		if !r.cluster.Step() {
			return Result{}, fmt.Errorf("%d jobs never start", len(r.Runs)-r.started)
		}
	}
	return r.Result, ctx.Err()
}

func (r *replay) now() time.Duration { return r.traceTime(r.cluster.Now()) }

func (r *replay) traceTime(t time.Time) time.Duration { return r.zero + t.Sub(simcluster.Epoch) }

func (r *replay) build() {
	args := r.Args
	// No job has a lower priority or outstays its estimate, and a pod that ends is no loss.
	args.Preemption.Mode, args.Repair.Mode = config.Disabled, config.Disabled
	r.cluster = simcluster.New(&args)
	r.cluster.Machine().SeesAllEvents()
	for node := range r.Nodes {
		r.cluster.AddNode(strconv.Itoa(node), r.GPUsPerNode)
	}
	if levels := args.Topology.Levels; r.Network != nil && (levels == nil || len(levels) > 0) {
		r.cluster.Tree = r.Network.tree()
	}
	r.cluster.OnBound = r.bound
}

func (r *replay) pods(j Job) int { return int((j.GPUs + r.GPUsPerNode - 1) / r.GPUsPerNode) }

func (r *replay) submit(i int) {
	j := r.Runs[i].Job
	w := &simcluster.Workload{Namespace: j.User, Name: strconv.Itoa(i), GPUs: min(j.GPUs, r.GPUsPerNode), Runtime: j.Runtime}
	if pods := r.pods(j); pods > 1 {
		w.Min, w.Rest = pods, j.GPUs%r.GPUsPerNode
	}
	switch r.Runtimes {
	case Declared:
		w.Declared = j.Estimate
	case True:
		w.Declared = j.Runtime
	}
	for range r.pods(j) {
		r.cluster.Create(w, "")
	}
	r.cluster.Sync(w.Gang())
}

func (r *replay) bound(pod *simcluster.Pod) {
	i, _ := strconv.Atoi(pod.Workload.Name) // Both names were made from numbers.
	node, _ := strconv.Atoi(pod.Node.Name)
	run := &r.Runs[i]
	if run.Start, run.Nodes = r.now().Truncate(time.Second), append(run.Nodes, node); len(run.Nodes) < r.pods(run.Job) {
		return
	}
	if r.started++; r.Progress != nil {
		r.Progress(r.started, len(r.Runs))
	}
}

func (r *replay) estimate(i int) {
	outlook, _ := r.cluster.Line().Of(r.cluster.Pod(fmt.Sprint(i, "-0")).ID())
	run := &r.Runs[i]
	if run.Asked, run.Known = true, !outlook.Start.IsZero(); run.Known {
		run.Expected = r.traceTime(outlook.Start).Truncate(time.Second)
	}
}
