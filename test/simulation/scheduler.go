package main

import (
	"strconv"
	"time"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/test/simcluster"
)

// policy is how waiting jobs are served.
type policy struct {
	// strict lets no job pass an older one: the scheduler sees a job only once all before it have started.
	strict bool
	// reservation is disabled if it has no Mode.
	reservation config.Reservation
}

// simulate runs the scheduler's state machine until all jobs have started or a
// time has come, and notes in each job when and where it started.
func simulate(p policy, nodes int, jobs []*job, until time.Time) {
	args := simcluster.DefaultArgs()
	// A job that overruns is not stopped, and one that ends has lost no pod.
	args.Preemption.Mode, args.Repair.Mode, args.Reservation.Mode = config.Disabled, config.Disabled, config.Disabled
	if p.reservation.Mode != "" {
		args.Reservation = p.reservation
	}
	cluster := simcluster.New(args)
	for node := range nodes {
		cluster.AddNode(strconv.Itoa(node), gpusPerNode)
	}

	var arrived, submitted, started int
	submit := func() {
		for ; submitted < arrived && (!p.strict || submitted == started); submitted++ {
			j := jobs[submitted]
			w := &simcluster.Workload{Name: strconv.Itoa(submitted), GPUs: j.gpus, Min: j.pods, Runtime: j.runtime, Declared: j.declared}
			for range j.pods {
				cluster.Create(w, "")
			}
		}
	}
	cluster.OnBound = func(pod *simcluster.Pod) {
		index, _ := strconv.Atoi(pod.Workload.Name) // Both names were made from numbers.
		node, _ := strconv.Atoi(pod.Node.Name)
		j := jobs[index]
		if j.started, j.nodes = cluster.Now(), append(j.nodes, node); len(j.nodes) == j.pods {
			started++
			cluster.At(cluster.Now(), submit)
		}
	}
	for _, j := range jobs {
		cluster.At(j.arrives, func() {
			arrived++
			submit()
		})
	}
	for started < len(jobs) && cluster.Now().Before(until) {
		cluster.Run(time.Hour)
	}
}
