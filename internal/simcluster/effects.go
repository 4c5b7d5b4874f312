package simcluster

import (
	"cmp"
	"errors"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/gang"
)

// step carries out effects as package coordinator does. Whatever would step the machine again is put off.
func (c *Cluster) step(event lifecycle.Event) lifecycle.Reply {
	effects := c.machine.Step(c.now, event)
	if c.OnStep != nil {
		c.OnStep(event, effects)
	}
	for _, effect := range effects {
		c.apply(effect)
	}
	return lifecycle.ReplyIn(effects)
}

func (c *Cluster) apply(effect lifecycle.Effect) {
	switch e := effect.(type) {
	case lifecycle.Activate:
		for _, pod := range e.Pods {
			c.activate(c.pods[pod.UID])
		}
	case lifecycle.CheckGates:
		c.after(0, func() { c.step(e.Run(func(*v1.Pod) gang.Wait { return gang.Wait{} })) })
	case lifecycle.Subscribe:
		c.subscribe(e.Gang)
	case lifecycle.Unsubscribe:
		c.queue.subscribed.Delete(e.Gang)
	case lifecycle.WakeAt:
		c.wakeAt(e)
	case lifecycle.ChangeHolds:
		c.Holds.Change(e.Release, e.Hold)
	case lifecycle.RoomFreed:
		c.roomFreed()
	case lifecycle.AttemptBegan:
		c.attempts[e.Attempt] = &attemptRun{backfillDeadline: e.BackfillDeadline, pods: make([]*Pod, len(e.Attempt.Members))}
	case lifecycle.StageChanged:
		c.stageChanged(e.Attempt)
	case lifecycle.StopRetries:
		c.stopRetries(e.Attempt)
	case lifecycle.AttemptEnded:
		delete(c.attempts, e.Attempt)
	case lifecycle.CancelSurplus:
		if p := c.pods[e.Pod]; p != nil {
			p.cancelled = true
		}
	case lifecycle.Preempt:
		c.after(c.EvictionTime, func() { c.soon(func() { c.preempt(e) }) })
	case lifecycle.Repair:
		c.soon(func() { c.repair(e) })
	}
}

// wakeAt drops a Tick that an earlier one has replaced, as a delaying queue does.
func (c *Cluster) wakeAt(e lifecycle.WakeAt) {
	if c.queue.ticks == nil {
		c.queue.ticks = map[gang.ID]*lifecycle.WakeAt{}
	}
	c.queue.ticks[e.Gang] = &e
	c.At(e.Time, func() {
		if c.queue.ticks[e.Gang] == &e {
			delete(c.queue.ticks, e.Gang)
			c.step(lifecycle.Tick{Gang: e.Gang})
		}
	})
}

func (c *Cluster) preempt(e lifecycle.Preempt) {
	var pods []*v1.Pod
	for _, victim := range e.Victims {
		pods = append(pods, victim.Pod)
	}
	ended := lifecycle.PreemptionEnded{Preempt: e, Refused: c.refused(pods)}
	if ended.Evicted = len(ended.Refused) == 0 && c.machine.Wants(e); ended.Evicted {
		preempted := []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}
		for _, victim := range e.Victims {
			if p := c.pods[victim.UID]; p != nil {
				c.delete(p, min(cmp.Or(victim.Grace, p.Workload.Grace), p.Workload.Grace), preempted)
			}
		}
	}
	c.step(ended)
}

func (c *Cluster) repair(e lifecycle.Repair) {
	if len(c.refused(e.Pods)) > 0 {
		c.step(lifecycle.RepairEnded{Gang: e.Gang, Err: errors.New("the eviction is refused")})
		return
	}
	for _, pod := range e.Pods {
		if p := c.pods[pod.UID]; p != nil {
			c.Delete(p)
		}
	}
	c.step(lifecycle.RepairEnded{Gang: e.Gang})
}
