package coordinator

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/relist"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// Role is a Task.
//
// Deprecated: Use Task.
type Role = Task

const (
	// Idle is NotAdmitted.
	//
	// Deprecated: Use NotAdmitted.
	Idle = NotAdmitted
	// Scout is Planning.
	//
	// Deprecated: Use Planning.
	Scout = Planning
)

// Turn is a Cycle.
//
// Deprecated: Use Cycle.
type Turn struct {
	Role Task
	contention.Seeker
	Anchors []gang.Anchor
	Request whatif.Request
	Seat    *Assignment
}

func turnOf(c Cycle) Turn { return Turn{c.Task, c.Requester, c.Anchors, c.Request, c.Assignment} }

// Begin calls BeginCycle.
//
// Deprecated: Use BeginCycle.
func (c *Coordinator) Begin(pod *v1.Pod) Turn { return turnOf(c.BeginCycle(pod)) }

// Planned calls FinishPlan.
//
// Deprecated: Use FinishPlan.
func (c *Coordinator) Planned(scout *v1.Pod, turn Turn, outcome whatif.Outcome, cost time.Duration, err error) Turn {
	return turnOf(c.FinishPlan(context.Background(), scout, Cycle{Requester: turn.Seeker, Request: turn.Request}, outcome, cost, err))
}

// Parked calls Gated.
//
// Deprecated: Use Gated.
func (c *Coordinator) Parked(pod *v1.Pod) { c.Gated(pod) }

// Seat calls AssignmentOf.
//
// Deprecated: Use AssignmentOf.
func (c *Coordinator) Seat(pod *v1.Pod) *Assignment { return c.AssignmentOf(pod) }

// Keep calls BindingAbandoned.
//
// Deprecated: Use BindingAbandoned.
func (c *Coordinator) Keep(seat *Assignment) { c.BindingAbandoned(seat) }

// Returned calls Failed.
//
// Deprecated: Use Failed.
func (c *Coordinator) Returned(seat *Assignment, failure string) { c.Failed(seat, failure) }

// Depart calls SurplusPermitted.
//
// Deprecated: Use SurplusPermitted.
func (c *Coordinator) Depart(pod *v1.Pod) context.Context {
	return c.SurplusPermitted(pod, pod.Spec.NodeName)
}

// Recalled calls SurplusCancelled.
//
// Deprecated: Use SurplusCancelled.
func (c *Coordinator) Recalled(pod *v1.Pod) bool { return c.SurplusCancelled(pod) }

// Arrive calls SurplusFinished.
//
// Deprecated: Use SurplusFinished.
func (c *Coordinator) Arrive(pod *v1.Pod, node string) { c.SurplusFinished(pod, node) }

// Leaving calls MemberLeaving.
//
// Deprecated: Use MemberLeaving.
func (c *Coordinator) Leaving(pod *v1.Pod) { c.MemberLeaving(pod, relist.Stale(pod)) }

// Residents calls BoundPods.
//
// Deprecated: Use BoundPods.
func (c *Coordinator) Residents(pods []*v1.Pod) []gangindex.BoundPod { return c.BoundPods(pods) }

// Conditions is CountGangs without the phases.
//
// Deprecated: Use CountGangs.
func (c *Coordinator) Conditions() map[status.Condition]int {
	counts := map[status.Condition]int{}
	for labels, gangs := range c.CountGangs() {
		counts[labels.Condition] += gangs
	}
	return counts
}

// Topic is a PluginKey.
//
// Deprecated: Use PluginKey.
type Topic = PluginKey

// News is a HintedEvent.
//
// Deprecated: Use HintedEvent.
type News struct {
	Topic
	Helps func(pods []*v1.Pod) bool
}

// Hear calls OnClusterEvent.
//
// Deprecated: Use OnClusterEvent.
func (c *Coordinator) Hear(event []News) (scouts []*v1.Pod) {
	hinted := make([]HintedEvent, len(event))
	for i, news := range event {
		hinted[i] = HintedEvent{PluginKey: news.Topic, Helps: news.Helps}
	}
	return c.OnClusterEvent(hinted)
}

// What follows serves a program that makes room with an arbiter.Arbiter of its own.

// Suits is told when a gang starts, or needs no room. It is called under the Coordinator's lock.
//
// Deprecated: Set Config.Planner and Config.Evictor, and the Coordinator makes room itself.
type Suits interface {
	// Suspend sets a gang's holds aside while it starts, and Resume brings them back.
	Suspend(gang.ID)
	Resume(gang.ID)
	// Withdraw ends them, and returns a pod for RoomFreed, or nil.
	Withdraw(gang.ID) (freed *v1.Pod)
}

func (c *Coordinator) informSuits(effect lifecycle.Effect) {
	suits := c.config.Suits
	if suits == nil {
		return
	}
	withdraw := func(id gang.ID) {
		if freed := suits.Withdraw(id); freed != nil {
			c.deferred.freed = freed
		}
	}
	switch e := effect.(type) {
	case lifecycle.AttemptBegan:
		suits.Suspend(e.Attempt.Gang())
	case lifecycle.AttemptEnded:
		if e.Attempt.Count(attempt.Bound) > 0 {
			withdraw(e.Attempt.Gang())
		} else {
			suits.Resume(e.Attempt.Gang())
		}
	case lifecycle.StatusChanged:
		if !c.machine.IsStarting(e.Gang) && !c.machine.NeedsRoom(e.Gang) {
			withdraw(e.Gang)
		}
	}
}

// Wake has a gang planned again. Without such a gang, it activates the pod.
//
// Deprecated: The Coordinator wakes the gangs for which it makes room.
func (c *Coordinator) Wake(id gang.ID, pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	if c.index.Gang(id) != nil {
		c.step(lifecycle.Woken{Gang: id})
	} else {
		c.deferred.activate = append(c.deferred.activate, pod)
	}
}

// MakeRoomFor is Preempt for a gang that the Coordinator does not know. Nobody says when its nodes change, so it checks its room each time.
//
// Deprecated: It is for package arbiter.
func (c *Coordinator) MakeRoomFor(ctx context.Context, requester contention.Requester, request whatif.Request, plain bool) (Preemption, error) {
	c.mu.Lock()
	c.step(lifecycle.HeldNodeChanged{Gang: requester.Gang})
	c.deferred.activate = nil // The gang is being planned already.
	c.unlock()
	outcome := c.makeRoom(ctx, requester.Gang, request, lifecycle.PodUnschedulable{Requester: requester, Tally: request.Tally, Pods: request.Pending, Plain: plain})
	return Preemption{outcome.Node, outcome.Note}, outcome.Err
}

// SendQuietly applies an event that only changes holds, and calls nothing in the Scheduler. It returns a pod for RoomFreed, or nil.
//
// Deprecated: It is for package arbiter.
func (c *Coordinator) SendQuietly(event lifecycle.Event) (freed *v1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.step(event)
	freed, c.deferred = c.deferred.freed, deferredEffects{}
	return freed
}

// What follows serves a program that moves an Attempt on by itself.

// NewAttempt returns an Attempt that no Coordinator follows.
//
// Deprecated: It is for package launch.
func NewAttempt(tally gang.Tally, pods []*framework.PodInfo) *Attempt {
	a := newAttempt(attempt.New(time.Now(), tally, clusterview.PodsOf(pods)), &sync.Mutex{})
	for i, assignment := range a.Seats {
		assignment.Pod = pods[i]
	}
	return a
}

func (a *Attempt) lock() (unlock func()) {
	a.mu.Lock()
	return a.mu.Unlock
}

// Phase returns the attempt's stage, and when that began.
//
// Deprecated: The Coordinator moves an attempt on.
func (a *Attempt) Phase() (attempt.Stage, time.Time) {
	defer a.lock()()
	return a.state.Stage, a.state.StageBegan
}

// Next returns the assignment that is to reserve its node now, or nil.
//
// Deprecated: The Coordinator moves an attempt on.
func (a *Attempt) Next() *Assignment {
	defer a.lock()()
	if next := a.state.Next(); next != nil {
		return a.Seats[next.Index]
	}
	return nil
}

// Enter moves the attempt to a stage. It returns the cause if the attempt was aborted first.
//
// Deprecated: Use Coordinator.Enter.
func (a *Attempt) Enter(stage attempt.Stage) error {
	defer a.lock()()
	a.state.Enter(time.Now(), stage)
	a.signalStage()
	return a.state.Err
}

// Abort ends the attempt unless binding has begun, and reports whether this call ended it.
//
// Deprecated: Use Coordinator.Abort.
func (a *Attempt) Abort(cause error) bool {
	defer a.lock()()
	aborted := a.state.Abort(time.Now(), cause)
	if aborted {
		a.signalStage()
	}
	return aborted
}

// Over reports whether no member is on its way any more, and how many were bound.
//
// Deprecated: The Coordinator moves an attempt on.
func (a *Attempt) Over() (over bool, bound int) {
	defer a.lock()()
	return a.state.Ended(), a.state.Count(attempt.Bound)
}

// In returns the pods of the members that are in a state.
//
// Deprecated: The Coordinator moves an attempt on.
func (a *Attempt) In(state attempt.State) []*v1.Pod {
	defer a.lock()()
	return a.state.In(state)
}

// BindErr describes the first binding that is being retried, or returns nil.
//
// Deprecated: Use Coordinator.Report.
func (a *Attempt) BindErr() error {
	defer a.lock()()
	return a.state.BindErr()
}

// Advance moves a member to a state, and reports whether all members have now reached it.
//
// Deprecated: The Coordinator moves an attempt on.
func (a *Assignment) Advance(state attempt.State) (all bool) {
	defer a.Launch.lock()()
	a.member.Advance(state)
	return a.member.Attempt.AllReached(state)
}

// BindFailed records why the member's binding is being retried.
//
// Deprecated: Use Coordinator.BindingFailed.
func (a *Assignment) BindFailed(err error) {
	defer a.Launch.lock()()
	a.member.BindErr = err
}
