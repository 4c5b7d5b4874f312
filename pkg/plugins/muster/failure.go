package muster

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"muster.dev/muster/pkg/claims"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/sources"
)

// handleFailure takes the members of a gang that lacks its minimum away from the
// stock handler. That one writes to the one pod that was tried, on the
// scheduling loop, and calls every rejection Unschedulable. Members are only
// put back here; the status writer then tells all of them the gang's cause.
func (e *Engine) handleFailure(stock scheduler.FailureHandlerFn) scheduler.FailureHandlerFn {
	return func(ctx context.Context, f framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		pod := info.Pod
		assignment, gated := e.coordinator.AssignmentOf(pod), wasNotAdmitted(status)
		if e.ours(pod) && errors.Is(status.AsError(), scheduler.ErrNoNodesAvailable) {
			// An empty cluster fails a pod before any plugin has run.
			c := e.beginCycle(ctx, pod)
			assignment, gated = c.Assignment, c.Task == coordinator.NotAdmitted
		}

		switch {
		case assignment != nil:
			metrics.PodScheduleError(f.ProfileName(), metrics.SinceInSeconds(start))
			if assignment.BeganPreBind {
				e.releaseDevices(ctx, pod, assignment.Claims.Allocates)
			} else if refusedBy(status, names.DynamicResources) {
				// Plans do not see every reason why devices that are allocated already are of no use.
				_ = e.releaseStale(ctx, e.planner[f.ProfileName()].Stale(pod)...) // The next attempt tries again.
			}
			e.gate(ctx, pod)
			e.coordinator.Failed(assignment, describe(status))
		case gated:
			metrics.PodUnschedulable(f.ProfileName(), metrics.SinceInSeconds(start))
			e.gate(ctx, pod)
		default:
			if e.coordinator.SurplusCancelled(pod) {
				e.releaseDevices(ctx, pod, claims.Devices(pod))
			}
			e.coordinator.Requeued(sources.PodID(pod))
			if e.autoscaling != nil && e.coordinator.IsConfined(pod) {
				f = withoutNewNodes{f, conditionWriter{ctx: ctx, client: e.config.Client}}
			}
			e.listIfSurplus(ctx, pod, status)
			stock(ctx, f, info, status, nominating, start)
			e.coordinator.SurplusFinished(pod, "")
		}
	}
}

func refusedBy(status *fwk.Status, plugin string) bool {
	fit, ok := errors.AsType[*framework.FitError](status.AsError())
	return ok && fit.Diagnosis.UnschedulablePlugins.Has(plugin)
}

func wasNotAdmitted(status *fwk.Status) bool {
	fit, ok := errors.AsType[*framework.FitError](status.AsError())
	return ok && fit.Diagnosis.PreFilterMsg == notAdmitted
}

// describe says why a member failed on its one node.
func describe(status *fwk.Status) string {
	fit, ok := errors.AsType[*framework.FitError](status.AsError())
	if !ok {
		return status.Message()
	}
	if fit.Diagnosis.PreFilterMsg != "" {
		return fit.Diagnosis.PreFilterMsg
	}
	reasons := sets.New[string]()
	fit.Diagnosis.NodeToStatus.ForEachExplicitNode(func(_ string, s *fwk.Status) { reasons.Insert(s.Reasons()...) })
	if reasons.Len() == 0 {
		return "the node is gone"
	}
	return strings.Join(sets.List(reasons), ", ")
}

func (e *Engine) gate(ctx context.Context, pod *v1.Pod) {
	e.coordinator.Gated(cmp.Or(e.queue.Gate(klog.FromContext(ctx), pod), pod))
}

func (e *Engine) activate(ctx context.Context, pods []*v1.Pod) {
	if len(pods) > 0 {
		e.queue.Admit(klog.FromContext(ctx), pods)
	}
}
