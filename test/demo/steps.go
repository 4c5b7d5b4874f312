package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
)

// The Jobs, in the order in which they arrive at the cluster's 16 GPUs. The
// first leaves too few for the large one, but enough for the small one.
var (
	first = job{name: "first", size: 8}
	large = job{name: "large", size: 12}
	small = job{name: "small", size: 4}
)

func underStockScheduler(ctx context.Context, client kubernetes.Interface) error {
	r, err := startRun(ctx, client, corev1.DefaultSchedulerName)
	if err != nil {
		return err
	}
	if err := r.submit(ctx, first, tally{running: first.size}); err != nil {
		return err
	}
	if err := r.submit(ctx, large, tally{running: 8, unschedulable: 4}); err != nil {
		return err
	}
	if err := r.submit(ctx, small, tally{unschedulable: small.size}); err != nil {
		return err
	}
	if err := r.show(ctx, `"large" starts in part. It cannot work yet, and its GPUs are lost to "small".`, first, large, small); err != nil {
		return err
	}
	return r.clear(ctx)
}

func underMuster(ctx context.Context, client kubernetes.Interface) error {
	r, err := startRun(ctx, client, "muster")
	if err != nil {
		return err
	}
	if err := r.submit(ctx, first, tally{running: first.size}); err != nil {
		return err
	}
	if err := r.submit(ctx, large, tally{unschedulable: large.size}); err != nil {
		return err
	}
	if err := r.show(ctx, `"large" does not fit, so it takes nothing, and says why.`, first, large); err != nil {
		return err
	}
	if err := r.quote(ctx, large, "Unschedulable"); err != nil {
		return err
	}

	if err := r.submit(ctx, small, tally{running: small.size}); err != nil {
		return err
	}
	if err := r.await(ctx, large, tally{unschedulable: large.size}); err != nil {
		return err
	}
	if err := r.show(ctx, `"small" runs on the GPUs that are free.`, first, large, small); err != nil {
		return err
	}

	if err := r.makeRoom(ctx, first, large); err != nil {
		return err
	}
	if err := r.show(ctx, `"first" finishes, and "large" starts whole.`, first, large, small); err != nil {
		return err
	}
	return r.quote(ctx, large, "GangStarted")
}

// makeRoom lets the pods of one Job finish, and waits for another to run. The
// waiting Job needs all of that room, so none of its pods may be bound earlier.
func (r schedulerRun) makeRoom(ctx context.Context, finishing, waiting job) error {
	history, err := r.watchPods(ctx)
	if err != nil {
		return err
	}
	defer history.Stop()

	if err := r.finish(ctx, finishing); err != nil {
		return err
	}
	if err := r.await(ctx, waiting, tally{running: waiting.size}); err != nil {
		return err
	}
	finished, err := finishedBeforeBinding(history, finishing, waiting)
	if err != nil {
		return err
	}
	if finished < finishing.size {
		return fmt.Errorf("%q started in part: it was bound when only %d pods of %q had finished", waiting.name, finished, finishing.name)
	}
	return nil
}
