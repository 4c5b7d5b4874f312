package muster

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"muster.dev/muster/internal/line"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/status"
)

// lead rebuilds all gangs from the caches, and starts the workers.
func (e *Engine) lead(ctx context.Context) error {
	optionalHaveSynced := func() bool { return e.config.Dynamic == nil || e.templates.HasSynced() && e.daemonSets.HasSynced() }
	if !cache.WaitForCacheSync(ctx.Done(), e.sources.HasSynced, optionalHaveSynced) {
		return ctx.Err()
	}
	if err := e.config.TakeOver(ctx); err != nil {
		return err
	}
	if err := e.awaitCache(ctx); err != nil {
		return err
	}
	active, activeErr := e.config.Informers.Core().V1().Pods().Informer().AddEventHandler(e.podHandler(ctx, false))
	succeeded, succeededErr := e.finished.AddEventHandler(inPhase(v1.PodSucceeded, e.podHandler(ctx, true)))
	readings := &status.Readings{
		CountGangs: e.coordinator.CountGangs, Parked: e.queue.Len, Holds: e.holds.Count, Degraded: e.degradedGangs,
		HeldIdle: func() map[holds.Use]float64 { return e.idle(e.holds.ByNode()...) }, RentedIdle: e.rentedIdle,
		Placeholders: func() int {
			if e.autoscaling == nil {
				return 0
			}
			return e.autoscaling.Count()
		},
	}
	if err := errors.Join(activeErr, succeededErr, readings.Serve()); err != nil {
		return err
	}
	if !cache.WaitFor(ctx, "", active.HasSyncedChecker(), succeeded.HasSyncedChecker()) {
		return ctx.Err()
	}
	degradedWriter := e.newDegradedWriter()
	if err := e.followFailures(ctx); err != nil {
		return err
	}
	e.coordinator.Start(ctx)
	if err := e.planner.UpdateSnapshot(ctx, e.scheduler.Cache); err != nil {
		return err
	}
	e.planner.Network(ctx) // This logs its levels.
	if err := e.coordinator.RestoreHolds(ctx); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Could not hold room again for pods that are still to be made")
	}
	e.daemons.SyncAll()
	if err := e.runAutoscaling(ctx); err != nil {
		return err
	}
	e.status.Run(ctx)
	degradedWriter.Run(ctx)
	e.scheduled.Run(ctx)
	go (&line.Publisher{Estimate: e.estimateLine, Record: e.status.Record}).Run(ctx)
	go e.ranks.sweep(ctx, e.scheduler.SchedulingQueue)
	go wait.UntilWithContext(ctx, e.sweepStale, staleSweepPeriod)
	klog.FromContext(ctx).Info("Scheduling gangs", "profiles", sets.List(e.config.SchedulerNames))
	return nil
}

// awaitCache returns once the scheduler's cache, which a handler fills, has every pod that the informer shows as bound.
func (e *Engine) awaitCache(ctx context.Context) error {
	lister := e.config.Informers.Core().V1().Pods().Lister()
	missing, err := lister.List(labels.Everything())
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		missing = slices.DeleteFunc(missing, func(pod *v1.Pod) bool {
			if _, err := e.scheduler.Cache.GetPod(pod); err == nil || pod.Spec.NodeName == "" {
				return true
			}
			current, err := lister.Pods(pod.Namespace).Get(pod.Name)
			return err != nil || current.UID != pod.UID
		})
		return len(missing) == 0, nil
	})
}
