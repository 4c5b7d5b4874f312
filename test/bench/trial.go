package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/test/cluster"
)

// quietPeriod is how long the writes must pause to count as ceased.
const quietPeriod = 2 * time.Second

// A trial is one contestant on one load, on a control plane of its own.
type trial struct {
	load       load
	contestant contestant
	muster     musterOptions
	template   *cluster.Cluster // Frozen, with the load in it.
	patience   time.Duration    // How long it may go without a binding, or go on writing.
	profiler   *profiler        // Nil if the trial is for its figures.

	cluster   *cluster.Cluster
	client    kubernetes.Interface
	log       *bindingLog
	scheduler *cluster.Process // Nil for the floor.
	started   time.Time
	lastWrite time.Time
	// These count the fillers that the trial itself has deleted, and the urgent pods that it has created.
	deleted, urgentPods int
}

func (t *trial) run(ctx context.Context) (s sample, err error) {
	if t.cluster, t.client, err = startCluster(ctx, t.template); err != nil {
		return s, err
	}
	defer t.cluster.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// This also waits until the API server has filled its caches.
	initial, err := readBack(ctx, t.client)
	if err != nil {
		return s, err
	}
	if t.log, err = watchBindings(ctx, t.client); err != nil {
		return s, err
	}
	if err := t.start(ctx, initial); err != nil {
		return s, err
	}
	runLoad := t.runBurst
	switch t.load.Kind {
	case backlog:
		runLoad = t.runBacklog
	case turnover:
		runLoad = t.runTurnover
	case stall:
		runLoad = t.runStall
	}
	if s, err = runLoad(ctx); err != nil {
		return s, err
	}
	if t.scheduler != nil {
		if err := t.account(ctx, &s); err != nil {
			return s, err
		}
	}
	return s, t.verify(ctx, &s)
}

func (t *trial) start(ctx context.Context, initial objects) (err error) {
	if t.contestant == floor {
		t.started = time.Now()
		return bindRoundRobin(ctx, t.client, initial)
	}
	if t.scheduler, err = t.contestant.startScheduler(ctx, t.cluster, t.muster); err != nil {
		return err
	}
	t.started = t.scheduler.Started
	if t.profiler != nil {
		t.profiler.start(ctx, t.scheduler)
	}
	return nil
}

func (t *trial) runBurst(ctx context.Context) (sample, error) {
	bindings, err := t.awaitBindings(ctx, t.load.pods())
	if err != nil {
		return sample{}, err
	}
	first, last := bindings[0].at.Sub(t.started), bindings[len(bindings)-1].at.Sub(t.started)
	return sample{Bound: len(bindings), Seconds: last.Seconds(), FirstBindingSeconds: first.Seconds()}, nil
}

// awaitBindings returns the first n bindings.
func (t *trial) awaitBindings(ctx context.Context, n int) (bindings []binding, err error) {
	progress := time.Now()
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (done bool, err error) {
		seen := len(bindings)
		if bindings, err = t.log.read(); err != nil || len(bindings) >= n {
			return true, err
		}
		if len(bindings) > seen {
			progress = time.Now()
		}
		return false, t.checkAlive(progress, fmt.Sprintf("%d of %d pods are bound", len(bindings), n))
	})
	if err != nil {
		return nil, err
	}
	return bindings[:n], nil
}

// awaitQuiet returns the scheduler's writes once it has made some, and then none for a while.
func (t *trial) awaitQuiet(ctx context.Context) (w writes, err error) {
	began := time.Now()
	t.lastWrite = began
	err = wait.PollUntilContextCancel(ctx, quietPeriod/4, true, func(ctx context.Context) (done bool, err error) {
		before, asked := w.total(), time.Now()
		if w, err = readWrites(ctx, t.client); err != nil {
			return false, err
		}
		if w[podDeletions] -= t.deleted; w[podDeletions] == 0 {
			delete(w, podDeletions)
		}
		if w.total() != before {
			t.lastWrite = time.Now()
		}
		if w.total() > 0 && asked.Sub(t.lastWrite) >= quietPeriod {
			return true, nil
		}
		return false, t.checkAlive(began, fmt.Sprintf("the writes stand at %v", w))
	})
	return w, err
}

// checkAlive ends a wait that is of no use any more.
func (t *trial) checkAlive(since time.Time, state string) error {
	var cause string
	switch {
	case t.scheduler != nil && t.scheduler.Exited():
		cause = "the scheduler has exited"
	case time.Since(since) > t.patience:
		cause = fmt.Sprint("gave up after ", t.patience)
	default:
		return nil
	}
	if t.scheduler == nil {
		return fmt.Errorf("%s, and %s", cause, state)
	}
	return fmt.Errorf("%s, and %s; the log ends:\n%s", cause, state, t.scheduler.LogTail())
}

// account lets the scheduler finish the writes that trail its bindings, then
// ends it and adds up what it has cost.
func (t *trial) account(ctx context.Context, s *sample) (err error) {
	if t.profiler != nil {
		if err := t.profiler.saveHeap(ctx, t.scheduler); err != nil {
			return err
		}
	}
	if s.Writes, err = t.awaitQuiet(ctx); err != nil {
		return err
	}
	s.BusySeconds = t.lastWrite.Sub(t.started).Seconds()
	if t.profiler != nil {
		if err := t.profiler.finish(t.lastWrite); err != nil {
			return err
		}
	}
	usage, err := t.scheduler.KillAndMeasure()
	s.CPUSeconds, s.PeakMemoryBytes = usage.CPU.Seconds(), usage.PeakMemory
	return err
}

// verify checks the outcome, and counts the Scheduled events.
func (t *trial) verify(ctx context.Context, s *sample) error {
	final, err := readBack(ctx, t.client)
	if err != nil {
		return err
	}
	if err := checkPlacement(final, t.load.boundAtEnd()+t.urgentPods); err != nil || t.contestant == floor {
		return err
	}
	announced, err := podsWithScheduledEvent(ctx, t.client)
	if err != nil {
		return err
	}
	bindings, err := t.log.read()
	if err != nil {
		return err
	}
	for _, b := range bindings {
		if announced.Has(b.pod) {
			s.ScheduledEvents++
		}
	}
	if t.contestant == muster && s.ScheduledEvents < s.Bound {
		return fmt.Errorf("only %d of %d bound pods have a Scheduled event", s.ScheduledEvents, s.Bound)
	}
	return nil
}
