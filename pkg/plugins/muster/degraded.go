package muster

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/pkg/status"
)

func (e *Engine) newDegradedWriter() *status.DegradedWriter {
	writer := status.NewDegradedWriter(status.DegradedConfig{
		Client: e.config.Client, Reporter: sets.List(e.config.SchedulerNames)[0], Degradation: e.coordinator.Degradation,
		Accelerators: func(pods []*v1.Pod) accelerator.Amounts { return e.accelerators().Count(pods, e.findClaim) },
	})
	nodes := e.config.Informers.Core().V1().Nodes().Lister()
	e.coordinator.WatchDegraded(writer.Changed, func(name string) bool {
		node, err := nodes.Get(name)
		return err != nil || slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
			return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue
		})
	})
	return writer
}

// degradedGangs is for the metrics.
func (e *Engine) degradedGangs() (gangs []status.DegradedGang) {
	all := e.coordinator.Degradations()
	if len(all) == 0 {
		return nil
	}
	set := e.accelerators()
	for _, d := range all {
		gangs = append(gangs, status.DegradedGang{Record: d.Record, Idle: set.Count(d.Bound, e.findClaim)})
	}
	return gangs
}

// accelerators may look at every node.
func (e *Engine) accelerators() accelerator.Set {
	classes, _ := e.config.Informers.Resource().V1().DeviceClasses().Lister().List(labels.Everything()) // A lister does not fail.
	nodes, _ := e.config.Informers.Core().V1().Nodes().Lister().List(labels.Everything())
	return accelerator.NewSet(e.config.Args.Accelerators, accelerator.Offered(classes, nodes))
}

func (e *Engine) findClaim(namespace, name string) *resourcev1.ResourceClaim {
	claim, _ := e.config.Informers.Resource().V1().ResourceClaims().Lister().ResourceClaims(namespace).Get(name) // Nil if it is not found.
	return claim
}

// followFailures tells the coordinator of the pods that have failed, the first first, and then of each that does.
func (e *Engine) followFailures(ctx context.Context) error {
	var earlier []*v1.Pod
	handler, err := e.finished.AddEventHandler(inPhase(v1.PodFailed, cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			if initial {
				earlier = append(earlier, obj.(*v1.Pod))
			} else {
				e.coordinator.PodCrashed(obj.(*v1.Pod))
			}
		},
	}))
	if err != nil {
		return err
	}
	if !cache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
		return ctx.Err()
	}
	now, lostAt := time.Now(), map[*v1.Pod]time.Time{}
	for _, pod := range earlier {
		loss, _ := degraded.LossOf(pod, false, now)
		lostAt[pod] = loss.At
	}
	slices.SortFunc(earlier, func(a, b *v1.Pod) int { return lostAt[a].Compare(lostAt[b]) })
	for _, pod := range earlier {
		e.coordinator.PodCrashed(pod)
	}
	earlier = nil
	return nil
}
