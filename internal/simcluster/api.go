package simcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/backfill"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/sources"
)

// Node is only to be read.
type Node struct {
	Name string
	// GPUs is how many it has, and Free how many no pod is bound to or assumed on.
	GPUs, Free int64
	Cordoned   bool
	// Rack is its domain of the one topology that a workload can require. It is also its zone.
	Rack int
	Pods []*Pod
	// Starting is set while it has a start-up taint.
	Starting bool

	created time.Time
	index   int
}

// Pod is only to be read.
type Pod struct {
	// Pod is its latest version in the API.
	*v1.Pod
	Workload *Workload
	GPUs     int64
	// Node is where it is bound or assumed, or nil.
	Node *Node

	created                     time.Time
	gone, queued, unschedulable bool
	// cancelled is set for a surplus member that must not be bound.
	cancelled bool
}

// IsPending reports whether the pod exists, and is not bound.
func (p *Pod) IsPending() bool { return !p.gone && p.Spec.NodeName == "" }

// Fault is something that goes wrong for some pods.
type Fault string

// The faults.
const (
	BindingRefused   Fault = "binding-refused"
	EvictionRefused  Fault = "eviction-refused"
	PreBindHangs     Fault = "prebind-hangs"
	TerminationHangs Fault = "termination-hangs"
)

// Faults lists every fault.
var Faults = []Fault{BindingRefused, EvictionRefused, PreBindHangs, TerminationHangs}

// poll is how often something that has met a fault is tried again.
const poll = time.Second

// Inject makes a fault happen to pods, by their own names or their workloads'. Without names, it ends the fault.
func (c *Cluster) Inject(fault Fault, names ...string) { c.faults[fault] = sets.New(names...) }

func (c *Cluster) suffers(p *Pod, fault Fault) bool {
	return c.faults[fault].HasAny(p.Name, p.Workload.Name)
}

// AddNode adds an empty node.
func (c *Cluster) AddNode(name string, gpus int64) {
	c.byName[name] = &Node{Name: name, GPUs: gpus, Free: gpus, created: c.now, index: len(c.nodes)}
	c.nodes, c.free = append(c.nodes, c.byName[name]), c.free+gpus
	c.Shares.Capacity[string(GPU)] += gpus
	c.roomFreed()
}

// Node returns the one with a name.
func (c *Cluster) Node(name string) *Node { return c.byName[name] }

// Nodes returns the nodes, in the order in which they were added.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Cordon closes a node to new pods, or opens it again.
func (c *Cluster) Cordon(name string, cordoned bool) {
	c.byName[name].Cordoned = cordoned
	c.nodeChanged(name)
	if !cordoned {
		c.roomFreed()
	}
}

// SetStarting gives a node a start-up taint, or takes that off.
func (c *Cluster) SetStarting(name string, starting bool) {
	if c.byName[name].Starting = starting; starting {
		c.step(lifecycle.NodeStarting{})
	}
	c.roomFreed()
}

// EditPools tells the machine that the autoscaler's pools have changed.
func (c *Cluster) EditPools() { c.step(lifecycle.PoolsChanged{}) }

func (n *Node) object() *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: n.Name, CreationTimestamp: metav1.NewTime(n.created), Labels: map[string]string{v1.LabelTopologyZone: fmt.Sprint(n.Rack)},
	}}
	if n.Starting {
		node.Spec.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
	}
	return node
}

func (c *Cluster) nodeChanged(name string) {
	c.queue.nodeChangedInCycle = true
	for _, h := range c.Holds.Of(name) {
		if h.Purpose == contention.Preemption {
			c.step(lifecycle.HeldNodeChanged{Gang: h.Gang})
		}
	}
}

// Pod returns a pod by its name, or nil.
func (c *Cluster) Pod(name string) *Pod { return c.pods[types.UID(name)] }

// Pods returns all pods, by name.
func (c *Cluster) Pods() []*Pod {
	return slices.SortedFunc(maps.Values(c.pods), func(a, b *Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// Create makes one more pod of a workload. If a node is named, the pod is bound to it at once, whatever is held there.
func (c *Cluster) Create(w *Workload, node string) *Pod {
	p := &Pod{Pod: w.newPod(c.now), Workload: w, created: c.now}
	p.GPUs, c.pods[p.UID] = GPUsOf(p.Pod), p
	if c.lowest == nil || w.Priority < *c.lowest {
		c.lowest = &w.Priority
	}
	c.index.Put(p.Pod)
	switch {
	case node != "":
		c.assume(p, node)
		c.bind(p, time.Time{})
	case w.Min == 0 && !w.Foreign:
		c.activate(p)
	}
	return p
}

func (c *Cluster) update(p *Pod, change func(*v1.Pod)) {
	next := *p.Pod
	next.Status.Conditions = slices.Clone(next.Status.Conditions)
	change(&next)
	p.Pod = &next
	c.index.Put(p.Pod)
}

func (c *Cluster) assume(p *Pod, node string) {
	p.Node = c.byName[node]
	p.Node.Free, p.Node.Pods = p.Node.Free-p.GPUs, append(p.Node.Pods, p)
	c.use(p, 1)
}

// forget takes a pod off its node, if it has one.
func (c *Cluster) forget(p *Pod) {
	if node := p.Node; node != nil {
		node.Free, node.Pods, p.Node = node.Free+p.GPUs, slices.DeleteFunc(node.Pods, func(other *Pod) bool { return other == p }), nil
		c.use(p, -1)
		c.roomFreed()
	}
}

// onNode returns the pod as the scheduler's cache has it.
func (p *Pod) onNode() *v1.Pod {
	if p.Spec.NodeName != "" {
		return p.Pod
	}
	return placedOn(p.Pod, p.Node.Name)
}

func placedOn(pod *v1.Pod, node string) *v1.Pod {
	placed := *pod
	placed.Spec.NodeName = node
	return &placed
}

// bind starts an assumed pod at once.
func (c *Cluster) bind(p *Pod, backfillDeadline time.Time) {
	c.update(p, func(pod *v1.Pod) {
		now := metav1.NewTime(c.now)
		pod.Spec.NodeName, pod.Status.StartTime = p.Node.Name, &now
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: now}}
		if !backfillDeadline.IsZero() {
			pod.Status.Conditions = append(pod.Status.Conditions, backfill.Condition(backfillDeadline))
		}
	})
	c.withdraw(p)
	c.nodeChanged(p.Node.Name)
	if runtime := p.Workload.Runtime; runtime > 0 {
		c.after(runtime, func() { c.remove(p) })
	}
	if w := p.Workload; w.Next != nil {
		c.after(w.Delay, func() { c.createNext(p) })
	}
	if c.OnBound != nil {
		c.OnBound(p)
	}
}

// createNext makes the stage that follows a pod's gang, once.
func (c *Cluster) createNext(p *Pod) {
	next := p.Workload.Next
	if p.gone || p.DeletionTimestamp != nil || next.isNext || !c.Gang(p.Workload.Gang()).Tally().HasMinimum {
		return
	}
	next.isNext = true
	for range next.Min {
		c.Create(next, "")
	}
}

func (c *Cluster) withdraw(p *Pod) {
	if p.Workload.Min == 0 {
		c.step(lifecycle.PodWithdrawn{Gang: sources.PodID(p.Pod)})
	}
}

// Delete gives a bound pod its grace period, and removes any other at once.
func (c *Cluster) Delete(p *Pod) { c.delete(p, p.Workload.Grace, nil) }

func (c *Cluster) delete(p *Pod, grace time.Duration, conditions []v1.PodCondition) {
	if p.gone || p.DeletionTimestamp != nil {
		return
	}
	if p.Workload.Controlled {
		c.soon(func() {
			if p.Workload.Controlled {
				c.Create(p.Workload, "")
			}
		})
	}
	c.update(p, func(pod *v1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(c.now.Add(grace))), new(int64(grace.Seconds()))
		pod.Status.Conditions = append(pod.Status.Conditions, conditions...)
	})
	if p.IsPending() {
		c.remove(p)
		return
	}
	var terminate func()
	terminate = func() {
		if c.suffers(p, TerminationHangs) {
			c.after(poll, terminate)
		} else {
			c.remove(p)
		}
	}
	c.after(grace, terminate)
}

// Crash ends a bound pod with an error. Its controller, if any, replaces it.
func (c *Cluster) Crash(p *Pod) {
	failed := *p.Pod
	failed.Status.Phase = v1.PodFailed
	c.remove(p)
	if w := p.Workload; w.Min > 0 && !w.Foreign {
		c.step(lifecycle.MemberCrashed{Gang: w.Gang(), Pod: &failed})
	}
	if p.Workload.Controlled {
		c.soon(func() { c.Create(p.Workload, "") })
	}
}

func (c *Cluster) remove(p *Pod) {
	if p.gone {
		return
	}
	if w := p.Workload; p.Node != nil && w.Min > 0 && !w.Foreign {
		c.step(lifecycle.MemberLeaving{Gang: w.Gang(), Pod: p.onNode()})
	}
	c.forget(p)
	c.index.Remove(p.UID, false)
	c.withdraw(p)
	p.gone = true
	delete(c.pods, p.UID)
}

// refused returns the pods that a dry run of their eviction would fail for.
func (c *Cluster) refused(pods []*v1.Pod) (uids []types.UID) {
	for _, pod := range pods {
		if p := c.pods[pod.UID]; p != nil && c.suffers(p, EvictionRefused) {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}
