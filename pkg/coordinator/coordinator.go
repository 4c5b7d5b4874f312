// Package coordinator runs the state machine of package lifecycle in a scheduler.
// It turns each call into an event, and carries out the effects. It decides nothing itself.
//
// One lock guards the machine and the index of gangs. The scheduling queue calls
// in while it holds its own lock, so nothing under this one may call the queue,
// another plugin or the API server. Such effects wait until the lock is released.
package coordinator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/freeroom"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// Scheduler is what the Coordinator asks of the scheduler around it.
type Scheduler interface {
	// Activate moves gated or backed-off pods to the active queue.
	Activate(pods []*v1.Pod)
	// RoomFreed wakes whoever waits for the room that was held for a pod.
	RoomFreed(held *v1.Pod)
	// Reject ends a pod's wait at Permit, if it waits.
	Reject(pod *v1.Pod, cause error)
	// HoldsBack says why another PreEnqueue plugin keeps a pod out of the queue, if one does.
	HoldsBack(pod *v1.Pod) gang.Wait
	// Evict removes the members of a stuck gang. It blocks.
	Evict(members []*v1.Pod, why string) error

	// Only these two are called under the Coordinator's lock. They must not block, or call back.

	// MayEvict says why disruption budgets would not let the members go.
	MayEvict(members []*v1.Pod) error
	// ReportChanged says that a gang's Report may have changed.
	ReportChanged(id gang.ID)
}

// Config is what a Coordinator is built from.
type Config struct {
	Args      *config.MusterArgs
	Resolve   func(*v1.Pod) sources.Resolution
	Holds     *holds.Ledger
	Herald    status.Announcer
	Scheduler Scheduler

	// Planner and Evictor make room. If the Planner is nil, no gang preempts or reserves.
	Planner whatif.Planner
	Evictor *evict.Evictor
	// Autoscaler is nil if autoscaling is disabled.
	Autoscaler Autoscaler
	// FreeRoom, unless nil, spares the plans of gangs for which there is too little.
	FreeRoom *freeroom.Table
	// NoneBelow, unless nil, reports that no pod on a node has a lower priority. It spares a look at them all.
	NoneBelow func(priority int32) bool
	// BoundPods, unless nil, describes pods in the place of the Coordinator's own index.
	BoundPods func([]*v1.Pod) []gangindex.BoundPod

	// Deprecated: Set Planner and Evictor instead.
	Suits Suits
}

// Coordinator is safe for concurrent use. Methods that take a Cycle or return one belong to the scheduling goroutine.
type Coordinator struct {
	config Config
	views  clusterview.Config
	order  order.Order
	// timers has the gangs that have asked for a Tick.
	timers workqueue.TypedDelayingInterface[gang.ID]

	// freeing counts the goroutines that have freed room, and have yet to wake those that wait for it.
	freeing atomic.Int32

	mu sync.Mutex
	// ctx is that of Start. It outlasts the scheduling cycle in which an eviction is outcome.
	ctx     context.Context
	machine *lifecycle.Machine
	index   *gangindex.Index
	// attempts has each gang's attempt, and assignments its members that are between their PreFilter and their outcome.
	attempts    map[gang.ID]*Attempt
	assignments map[types.UID]*Assignment
	surplus     map[types.UID]inFlightSurplus
	waiters     waiters
	hinted      hintedGangs
	cycle       cycleEvents
	planning    *planInProgress
	// planned has the pods of a plan while the machine is told of it.
	planned map[types.UID]*framework.PodInfo
	// reservations is the number that the metric shows.
	reservations int
	// degradationChanged is nil until WatchDegraded.
	degradationChanged func(gang.ID)
	// deferred is empty whenever mu is free.
	deferred deferredEffects
}

// New returns a Coordinator that knows no pod yet.
func New(cfg Config) *Coordinator {
	c := &Coordinator{
		config:      cfg,
		timers:      workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[gang.ID]{Name: "muster_gangs"}),
		ctx:         context.Background(),
		attempts:    map[gang.ID]*Attempt{},
		assignments: map[types.UID]*Assignment{},
		surplus:     map[types.UID]inFlightSurplus{},
		hinted:      hintedGangs{waiters: map[gang.ID]*hintedWaiter{}},
	}
	c.views = clusterview.Config{Planner: cfg.Planner, Holds: cfg.Holds, Evictor: cfg.Evictor, Describe: c.describe, NoneBelow: cfg.NoneBelow}
	c.index = gangindex.New(cfg.Resolve, indexListener{c})
	args := *cfg.Args
	if cfg.Planner == nil {
		args.Preemption.Mode, args.Reservation.Mode = config.Disabled, config.Disabled
	}
	if cfg.Planner == nil || cfg.Autoscaler == nil {
		args.Autoscaling.Mode = config.Disabled
	}
	c.machine = lifecycle.New(&args, cluster{c.index, cfg.Scheduler})
	return c
}

// cluster is what the machine reads.
type cluster struct {
	*gangindex.Index
	Scheduler
}

// Start syncs every gang that is known, so that the queue is complete and in
// order before its first pod is taken. Then it runs the timers until the context ends.
func (c *Coordinator) Start(ctx context.Context) {
	c.mu.Lock()
	c.ctx = ctx
	c.step(lifecycle.Resync{})
	c.unlock()

	context.AfterFunc(ctx, c.timers.ShutDown)
	go func() {
		for c.tick() {
		}
	}()
}

func (c *Coordinator) tick() bool {
	id, shutdown := c.timers.Get()
	if shutdown {
		return false
	}
	defer c.timers.Done(id)
	if id == wakeTimer {
		c.stopAwaitingLast()
	} else {
		c.send(lifecycle.Tick{Gang: id})
	}
	return true
}

// Close lets no more gangs begin to bind, and returns how many still are binding. It may be called again.
func (c *Coordinator) Close() (binding int) {
	c.mu.Lock()
	defer c.unlock()
	c.step(lifecycle.Closing{})
	return c.machine.Binding()
}

// send takes the lock for one event.
func (c *Coordinator) send(event lifecycle.Event) lifecycle.Reply {
	c.mu.Lock()
	defer c.unlock()
	return c.step(event)
}

// step is called under the lock, which must then be released by unlock.
func (c *Coordinator) step(event lifecycle.Event) lifecycle.Reply {
	effects := c.machine.Step(time.Now(), event)
	for _, effect := range effects {
		c.apply(effect)
		c.informSuits(effect)
	}
	if n := c.machine.Reservations(); n != c.reservations {
		c.reservations = n
		status.Reservations.WithLabelValues(string(c.config.Args.Reservation.Mode)).Set(float64(n))
	}
	return lifecycle.ReplyIn(effects)
}

// unlock releases the lock, and carries out the effects that had to wait for that. Some have answers, with effects of their own.
func (c *Coordinator) unlock() {
	for {
		c.abandonPlan()
		c.wakeNext()
		deferred := c.deferred
		c.deferred = deferredEffects{}
		woken := func() {}
		if deferred.freed != nil {
			woken = c.Freeing()
		}
		c.mu.Unlock()

		answers := deferred.run(c.config.Scheduler)
		woken()
		if len(answers) == 0 {
			return
		}
		c.mu.Lock()
		for _, event := range answers {
			c.step(event)
		}
	}
}
