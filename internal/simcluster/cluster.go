// Package simcluster runs the scheduler's state machine in a cluster that exists
// only in memory, on a virtual clock. Its nodes have GPUs and nothing else.
//
// It plays all that surrounds the machine: the scheduling queue, the binding
// goroutines, the API server, kubelets and controllers. The machine, the index of
// gangs, the ledger of holds and the searches are the scheduler's own.
package simcluster

import (
	"container/heap"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/sources"
)

// Epoch is when every cluster begins.
var Epoch = time.Unix(1_700_000_000, 0)

// Cluster is not safe for concurrent use. Its exported fields may be set at any time.
type Cluster struct {
	// Latency, unless nil, is how long each scheduling cycle or API request takes to begin.
	Latency func() time.Duration
	// EvictionTime is how much longer the dry run of a preemption takes.
	EvictionTime time.Duration
	// PlanCost is what the machine is told that a failed plan has cost.
	PlanCost time.Duration
	// DuringCycle, unless nil, is called between a plan or a search and its answer, which may then be out of date.
	DuringCycle func()
	// OnStep and OnBound, unless nil, are told of each step of the machine, and of each binding.
	OnStep  func(lifecycle.Event, []lifecycle.Effect)
	OnBound func(*Pod)
	// Tree, unless empty, is the network of the nodes, in the order in which they were added.
	Tree placement.Tree
	// Holds is the machine's. It, Shares and Order are only to be read.
	Holds  holds.Ledger
	Shares order.Shares
	Order  order.Order

	args    *config.MusterArgs
	now     time.Time
	timers  timers
	machine *lifecycle.Machine
	index   *gangindex.Index

	// places is that of each namespace under fair sharing, and free is the GPUs that no pod has.
	places map[string]int
	free   int64

	nodes  []*Node
	byName map[string]*Node
	pods   map[types.UID]*Pod
	faults map[Fault]sets.Set[string]

	queue    queue
	attempts map[*attempt.Attempt]*attemptRun
	// lowest is the lowest priority that any pod has had.
	lowest *int32
}

// DefaultArgs returns the scheduler's default settings.
func DefaultArgs() *config.MusterArgs {
	args := &config.MusterArgs{}
	(&argsv1.MusterArgs{}).ConvertTo(args)
	return args
}

// New returns a cluster without nodes.
func New(args *config.MusterArgs) *Cluster {
	c := &Cluster{
		args: args, now: Epoch, byName: map[string]*Node{}, pods: map[types.UID]*Pod{},
		faults: map[Fault]sets.Set[string]{}, attempts: map[*attempt.Attempt]*attemptRun{},
		queue: queue{subscribed: sets.New[gang.ID]()},
	}
	c.index = gangindex.New(func(pod *v1.Pod) sources.Resolution { return c.pods[pod.UID].Workload.resolution() }, listener{c})
	c.machine = lifecycle.New(args, machineView{c.index})
	c.Shares.Capacity = order.Amounts{}
	c.Order = order.Order{Queue: args.Queue, Accelerators: GPUsOf, Share: func(namespace string) int { return c.places[namespace] }}
	c.machine.UseOrder(c.Order)
	return c
}

// use counts a pod that comes to its node or, with a sign of -1, leaves it.
func (c *Cluster) use(p *Pod, sign int64) {
	if c.free -= sign * p.GPUs; c.Order.IsFair() {
		c.Shares.Add(p.Namespace, order.Amounts{string(GPU): p.GPUs}, sign)
		c.queue.sharesChanged = true
	}
}

type listener struct{ *Cluster }

func (l listener) Changed(id gang.ID) { l.step(lifecycle.GangChanged{Gang: id}) }
func (listener) Touched(gang.ID)      {}
func (listener) Ungrouped(*v1.Pod)    {}

// machineView has no disruption budgets.
type machineView struct{ *gangindex.Index }

func (machineView) MayEvict([]*v1.Pod) error { return nil }

// Machine returns the machine, which must not be stepped.
func (c *Cluster) Machine() *lifecycle.Machine { return c.machine }

// Gang returns the members of a gang, or nil.
func (c *Cluster) Gang(id gang.ID) *gangindex.Gang { return c.index.Gang(id) }

// Now returns the virtual time.
func (c *Cluster) Now() time.Time { return c.now }

// At has a function called at a time. Those of the same time are called in the order in which they were given.
func (c *Cluster) At(t time.Time, f func()) {
	c.timers.added++
	heap.Push(&c.timers, timer{t, c.timers.added, f})
}

func (c *Cluster) after(d time.Duration, f func()) { c.At(c.now.Add(d), f) }

// soon is for what another goroutine or process does.
func (c *Cluster) soon(f func()) {
	var latency time.Duration
	if c.Latency != nil {
		latency = c.Latency()
	}
	c.after(latency, f)
}

// Run lets some time pass.
func (c *Cluster) Run(d time.Duration) {
	end := c.now.Add(d)
	for len(c.timers.heap) > 0 && !c.timers.heap[0].at.After(end) {
		c.Step()
	}
	c.now = end
}

// Sync has the machine look at a gang now, which it would put off while more of its pods may come.
func (c *Cluster) Sync(id gang.ID) { c.step(lifecycle.Tick{Gang: id}) }

// Step lets the next thing happen, and reports whether there was any.
func (c *Cluster) Step() bool {
	if len(c.timers.heap) == 0 {
		return false
	}
	next := heap.Pop(&c.timers).(timer)
	if next.at.After(c.now) {
		c.now = next.at
	}
	next.call()
	return true
}

type timer struct {
	at     time.Time
	serial int
	call   func()
}

// timers implements heap.Interface.
type timers struct {
	heap  []timer
	added int
}

func (t *timers) Len() int      { return len(t.heap) }
func (t *timers) Swap(i, j int) { t.heap[i], t.heap[j] = t.heap[j], t.heap[i] }
func (t *timers) Push(x any)    { t.heap = append(t.heap, x.(timer)) }

func (t *timers) Less(i, j int) bool {
	a, b := t.heap[i], t.heap[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.serial < b.serial
}

func (t *timers) Pop() any {
	last := t.heap[len(t.heap)-1]
	t.heap = t.heap[:len(t.heap)-1]
	return last
}
