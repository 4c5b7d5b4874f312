package main

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"
)

var never = epoch.AddDate(1, 0, 0)

func TestInvariants(t *testing.T) {
	for name, p := range map[string]policy{"no reservations": {}, "strict": {strict: true}, "reservations": {reservation: defaultReservation}} {
		t.Run(name, func(t *testing.T) {
			for _, truthful := range []bool{true, false} {
				w := workload{nodes: 16, jobs: 400, truthful: truthful, seed: 1}
				jobs, again := w.generate(), w.generate()
				simulate(p, w.nodes, jobs, never)
				simulate(p, w.nodes, again, never)
				if !reflect.DeepEqual(jobs, again) {
					t.Error("the same seed gives two schedules")
				}
				if p.strict && !slices.IsSortedFunc(jobs, func(a, b *job) int { return a.started.Compare(b.started) }) {
					t.Error("a job has passed an older one")
				}
				checkSchedule(t, w.nodes, jobs)
			}
		})
	}
}

func checkSchedule(t *testing.T, nodes int, jobs []*job) {
	t.Helper()
	for _, j := range jobs {
		if len(j.nodes) != j.pods || j.started.Before(j.arrives) {
			t.Fatalf("a job of %d pods arrived at %v, and started at %v on %v", j.pods, j.arrives, j.started, j.nodes)
		}
		used := make([]int64, nodes)
		for _, other := range jobs {
			if !other.started.After(j.started) && other.ends().After(j.started) {
				for _, node := range other.nodes {
					used[node] += other.gpus
				}
			}
		}
		if slices.Max(used) > gpusPerNode {
			t.Fatalf("at %v, the nodes have %v GPUs in use", j.started, used)
		}
	}
}

func TestReservationsShortenTheLargestWaits(t *testing.T) {
	for _, truthful := range []bool{true, false} {
		w, largest := workload{nodes: 16, jobs: 1500, truthful: truthful, seed: 1}, len(sizes)-1
		with, without := percentile(run(w, policy{reservation: defaultReservation}).waits[largest], 95), percentile(run(w, policy{}).waits[largest], 95)
		if !(with < without) {
			t.Errorf("truthful %v: they wait %.1f h with reservations, and %.1f h without", truthful, with, without)
		}
	}
}

func TestMeasureStopsAtTheLastArrival(t *testing.T) {
	hour := func(h int) time.Time { return epoch.Add(time.Duration(h) * time.Hour) }
	ran := func(arrives, starts int, runtime time.Duration) *job {
		return &job{arrives: hour(arrives), pods: 1, gpus: gpusPerNode, runtime: runtime, started: hour(starts), nodes: []int{0}}
	}
	// Hours 1 to 10 count. The first job runs for two of them, and the second for four.
	o := measure(1, []*job{ran(0, 0, 3*time.Hour), ran(5, 6, 9*time.Hour), ran(7, 15, time.Hour), ran(10, 16, time.Hour)})
	if math.Abs(o.use-100*6.0/9) > 1e-9 || !slices.Equal(o.waits[0], []float64{1, 3, 0}) || o.unstarted[0] != 2 {
		t.Errorf("got %+v, want two thirds in use, waits of 1, 3 and 0, and two unstarted", o)
	}
}
