// Package coordinator decides whose turn it is in each gang.
//
// While a gang lacks its minimum, at most one member is let into the scheduling
// queue: first a scout, in whose cycle the gang is planned, then the planned
// members one after the other. The rest stay in the lobby, and cost the scheduling loop
// nothing. Once the gang has its minimum, all its pending members are let in.
package coordinator

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
	"muster.dev/muster/pkg/status"
)

// Scheduler is what the Coordinator asks of the scheduler around it.
type Scheduler interface {
	// Activate moves gated or backed-off pods to the active queue.
	Activate(pods []*v1.Pod)
	// RoomFreed wakes whoever waits for the room that was held for a pod.
	RoomFreed(held *v1.Pod)
	// Reject ends a pod's wait at Permit, if it waits.
	Reject(pod *v1.Pod, cause error)
	// HoldsBack says why another plugin keeps a pod out of the queue, if one does.
	HoldsBack(pod *v1.Pod) gang.Wait
	// MayEvict says why disruption budgets would not let the members go.
	MayEvict(members []*v1.Pod) error
	// Evict removes the members of a stuck gang. It blocks.
	Evict(members []*v1.Pod, why string) error
	// ReportChanged says that a gang's Report may have changed.
	ReportChanged(id gang.ID)
}

// Config is what a Coordinator is built from.
type Config struct {
	Args      *config.MusterArgs
	Resolve   func(*v1.Pod) sources.Resolution
	Holds     *holds.Ledger
	Suits     Suits
	Herald    status.Herald
	Scheduler Scheduler
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	args      *config.MusterArgs
	resolve   func(*v1.Pod) sources.Resolution
	holds     *holds.Ledger
	suits     Suits
	herald    status.Herald
	scheduler Scheduler
	// unsettled are the gangs that have changed or reached a deadline.
	unsettled workqueue.TypedDelayingInterface[gang.ID]

	// mu guards what follows. The scheduling queue calls in with its own lock
	// held, so the queue must never be called under mu: such calls wait in
	// effects until unlock.
	mu     sync.Mutex
	roster *roster.Roster
	gangs  map[gang.ID]*progress
	// seats holds the members between their PreFilter and their outcome.
	seats      map[types.UID]*launch.Seat
	stragglers map[types.UID]straggler
	drivers    map[*progress]*driver
	throttle   throttle
	audience   audience
	effects    effects
	closed     bool
}

type effects struct {
	activate []*v1.Pod
	freed    []*v1.Pod
	reject   []rejection
}

type rejection struct {
	pod   *v1.Pod
	cause error
}

// New returns a Coordinator that knows no pod yet.
func New(cfg Config) *Coordinator {
	c := &Coordinator{
		args:       cfg.Args,
		resolve:    cfg.Resolve,
		holds:      cfg.Holds,
		suits:      cfg.Suits,
		herald:     cfg.Herald,
		scheduler:  cfg.Scheduler,
		unsettled:  workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[gang.ID]{Name: "muster_gangs"}),
		gangs:      map[gang.ID]*progress{},
		seats:      map[types.UID]*launch.Seat{},
		stragglers: map[types.UID]straggler{},
		drivers:    map[*progress]*driver{},
	}
	c.roster = roster.New(c.resolve, listener{c})
	return c
}

// unlock releases mu, and then carries out what was decided under it.
func (c *Coordinator) unlock() {
	e := c.effects
	c.effects = effects{}
	c.mu.Unlock()

	for _, r := range e.reject {
		c.scheduler.Reject(r.pod, r.cause)
	}
	for _, pod := range e.freed {
		c.scheduler.RoomFreed(pod)
	}
	if len(e.activate) > 0 {
		c.scheduler.Activate(e.activate)
	}
}

// Start settles every gang that is known, so that the queue is complete and in
// order before its first pod is taken. Then it follows changes until the context ends.
func (c *Coordinator) Start(ctx context.Context) {
	c.mu.Lock()
	for _, g := range c.gangs {
		c.settle(g)
	}
	c.unlock()

	context.AfterFunc(ctx, c.unsettled.ShutDown)
	go func() {
		for c.settleNext() {
		}
	}()
}

// Close lets no more gangs begin to bind, and returns how many still are binding. It may be called again.
func (c *Coordinator) Close() (binding int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, g := range c.gangs {
		if g.launch == nil {
			continue
		}
		if phase, _ := g.launch.Phase(); phase == launch.Binding {
			binding++
		}
	}
	return binding
}

func (c *Coordinator) settleNext() bool {
	id, shutdown := c.unsettled.Get()
	if shutdown {
		return false
	}
	defer c.unsettled.Done(id)
	c.mu.Lock()
	defer c.unlock()
	if g := c.gangs[id]; g != nil {
		c.settle(g)
	}
	return true
}

// PodChanged takes a new or updated pod from a watch.
func (c *Coordinator) PodChanged(pod *v1.Pod) {
	c.mu.Lock()
	defer c.unlock()
	c.roster.Put(pod)
}

// PodRemoved takes a pod that has left the watch of active or of succeeded pods.
func (c *Coordinator) PodRemoved(pod types.UID, fromSucceeded bool) {
	c.mu.Lock()
	defer c.unlock()
	c.roster.Remove(pod, fromSucceeded)
}

// ObjectChanged takes a change to a group or an owner.
func (c *Coordinator) ObjectChanged(key watch.Key) {
	c.mu.Lock()
	defer c.unlock()
	c.roster.Refresh(key)
}

// listener is called by the roster, under mu.
type listener struct{ *Coordinator }

func (c listener) Changed(id gang.ID) {
	now := time.Now()
	g := c.gangs[id]
	if g == nil {
		g = &progress{id: id, seen: now, stragglers: sets.New[types.UID]()}
		c.gangs[id] = g
	}
	g.changed, g.retry, g.unchecked = now, true, true
	c.settleSoon(g)
}

// settlePerMember is several times what it takes to count a member.
const settlePerMember = 5 * time.Microsecond

// settleSoon lets the changes to a large gang add up, since settling counts all of it.
func (c *Coordinator) settleSoon(g *progress) {
	c.unsettled.AddAfter(g.id, settlePerMember*time.Duration(c.roster.Gang(g.id).Size()))
}

func (c listener) Touched(id gang.ID) { c.scheduler.ReportChanged(id) }

func (c listener) Ungrouped(pod *v1.Pod) { c.effects.activate = append(c.effects.activate, pod) }

// gangOf returns the gang of a pod, or nil.
func (c *Coordinator) gangOf(pod *v1.Pod) *progress {
	if id, ok := c.roster.GangOf(pod.UID); ok {
		return c.gangs[id]
	}
	return nil
}
