package coordinator

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/status"
)

// apply carries out an effect under the lock, or puts it off. A reply is left to the caller of step.
func (c *Coordinator) apply(effect lifecycle.Effect) {
	switch e := effect.(type) {
	case lifecycle.Activate:
		c.deferred.activate = append(c.deferred.activate, e.Pods...)
	case lifecycle.CheckGates:
		c.deferred.checkGates = append(c.deferred.checkGates, e)
	case lifecycle.Reject:
		c.deferred.reject = append(c.deferred.reject, e)
	case lifecycle.RoomFreed:
		c.deferred.freed = e.Pod
	case lifecycle.Subscribe:
		c.subscribe(e)
	case lifecycle.Unsubscribe:
		c.waiters.remove(e.Gang)
		delete(c.hinted.waiters, e.Gang)
	case lifecycle.WakeAt:
		c.timers.AddAfter(e.Gang, time.Until(e.Time))

	case lifecycle.ChangeHolds:
		c.config.Holds.ChangePlanned(e.Release, e.Hold, c.planned)
		c.noteReleased(e.Release)
	case lifecycle.AskForNodes:
		c.config.Autoscaler.Ask(e.Gang, e.Ask)
	case lifecycle.KeepNodes:
		c.config.Autoscaler.Keep(e.Gang, e.Nodes)

	case lifecycle.AttemptBegan:
		a := newAttempt(e.Attempt, &c.mu)
		a.Bases, a.Promise = e.Revisions, e.BackfillDeadline
		c.attempts[e.Attempt.Gang()] = a
	case lifecycle.StageChanged:
		c.attempts[e.Attempt.Gang()].signalStage()
	case lifecycle.StopRetries:
		c.attempts[e.Attempt.Gang()].stopRetries()
	case lifecycle.AttemptEnded:
		c.attempts[e.Attempt.Gang()].stopRetries()
		delete(c.attempts, e.Attempt.Gang())
		countAttempt(e.Attempt)
	case lifecycle.CancelSurplus:
		c.surplus[e.Pod].cancel(errNoLongerSurplus)

	case lifecycle.Preempt:
		go c.preempt(c.ctx, e)
	case lifecycle.Repair:
		go func() { c.send(lifecycle.RepairEnded{Gang: e.Gang, Err: c.config.Scheduler.Evict(e.Pods, e.Why)}) }()
	case lifecycle.StatusChanged:
		c.config.Scheduler.ReportChanged(e.Gang)
	case lifecycle.DegradationChanged:
		if c.degradationChanged != nil {
			c.degradationChanged(e.Gang)
		}
	case lifecycle.Announce:
		c.config.Herald.Announce(e.Gang, e.Member, e.Type, e.Reason, e.Message)
		countAnnouncement(e, c.config.Args)
	case lifecycle.PhaseChanged:
		if logger := klog.FromContext(c.ctx).V(4); logger.Enabled() {
			logger.Info("Gang changed its phase", "namespace", e.Gang.Namespace, "gang", e.Gang, "from", e.From, "to", e.To, "cause", e.Cause)
		}
	}
}

// deferredEffects are those that call the scheduling queue or another plugin.
type deferredEffects struct {
	reject []lifecycle.Reject
	// freed is for RoomFreed, which wakes every pod that any hold has kept out. So one pod is enough.
	freed      *v1.Pod
	activate   []*v1.Pod
	checkGates []lifecycle.CheckGates
	missed     []missedEvents
}

// run is called without the lock, and returns the answers.
func (d *deferredEffects) run(scheduler Scheduler) (answers []lifecycle.Event) {
	for _, r := range d.reject {
		for _, pod := range r.Pods {
			scheduler.Reject(pod, r.Cause)
		}
	}
	if d.freed != nil {
		scheduler.RoomFreed(d.freed)
	}
	if len(d.activate) > 0 {
		scheduler.Activate(d.activate)
	}
	for _, check := range d.checkGates {
		answers = append(answers, check.Run(scheduler.HoldsBack))
	}
	for _, m := range d.missed {
		if slices.ContainsFunc(m.events, m.waiter.isHelpedBy) {
			answers = append(answers, lifecycle.Woken{Gang: m.waiter.Gang})
		}
	}
	return answers
}

func (c *Coordinator) preempt(ctx context.Context, p lifecycle.Preempt) {
	victims := make([]evict.Victim, len(p.Victims))
	for i, v := range p.Victims {
		victims[i] = evict.Victim{Pod: v.Pod, Why: v.Why, Grace: v.Grace, Budgeted: v.Budgeted}
	}
	refusals, evicted := c.config.Evictor.Preempt(ctx, victims, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.machine.Wants(p)
	})
	ended := lifecycle.PreemptionEnded{Preempt: p, Evicted: evicted}
	for _, refusal := range refusals {
		ended.Refused = append(ended.Refused, refusal.Pod.UID)
	}
	if len(refusals) > 0 {
		utilruntime.HandleErrorWithContext(ctx, refusals[0], "Could not preempt", "namespace", p.Gang.Namespace, "gang", p.Gang)
	}
	c.send(ended)
}

func countAttempt(a *attempt.Attempt) {
	if a.Count(attempt.Bound) == len(a.Members) {
		status.StartDuration.Observe(time.Since(a.Tally.Since).Seconds())
	} else {
		status.PlansDropped.Inc()
	}
}

func countAnnouncement(a lifecycle.Announce, args *config.MusterArgs) {
	switch a.Reason {
	case lifecycle.ReasonEvictingVictims, lifecycle.ReasonWouldPreempt:
		status.Preemptions.WithLabelValues(string(args.Preemption.Mode)).Inc()
		status.Victims.WithLabelValues(string(args.Preemption.Mode)).Add(float64(a.Victims))
	case lifecycle.ReasonRepairing, lifecycle.ReasonWouldRepair:
		status.Repairs.WithLabelValues(string(args.Repair.Mode)).Inc()
	case lifecycle.ReasonTryingAnotherDomain:
		status.ProvisioningTimeouts.WithLabelValues(status.OutcomeAnotherDomain).Inc()
	case lifecycle.ReasonProvisioningGaveUp:
		status.ProvisioningTimeouts.WithLabelValues(status.OutcomeGaveUp).Inc()
	}
}
