package wiring

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	policylisters "k8s.io/client-go/listers/policy/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/arbiter"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/status"
)

// harness stands for the scheduler around a Coordinator and an Arbiter. The test's
// goroutine does the work of the watches, the scheduling loop and the binding cycles.
type harness struct {
	t    *testing.T
	ctx  context.Context
	args *config.MusterArgs
	*plugins

	coordinator *coordinator.Coordinator
	// arbiter is nil if the coordinator makes room itself.
	arbiter *arbiter.Arbiter
	holds   holds.Ledger
	evictor *evict.Evictor
	writer  *status.Writer

	api     *apiServer
	budgets toolscache.Indexer
	// workloads holds each workload by name.
	workloads sync.Map
	// watched are the pods as the watches have last shown them, by name.
	watched map[string]*v1.Pod
	queue   queue
	// bindings are the binding cycles in progress, oldest first.
	bindings []*binding
	// work tells the test's goroutine that there may be something to do.
	work   chan struct{}
	output output
}

func newHarness(t *testing.T, p *plugins, args *config.MusterArgs, withArbiter bool) *harness {
	h := &harness{t: t, ctx: t.Context(), args: args, plugins: p, work: make(chan struct{}, 1)}
	h.api = newAPIServer(h.notify)
	h.budgets = toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc})

	client, herald := h.api.client(), status.Herald{Recorder: h.api}
	h.evictor = &evict.Evictor{Client: client, Recorder: h.api, Lister: policylisters.NewPodDisruptionBudgetLister(h.budgets)}
	cfg := coordinator.Config{Args: args, Resolve: h.resolve, Holds: &h.holds, Herald: herald, Scheduler: callbacks{h}}
	if withArbiter {
		h.arbiter = arbiter.New(h.ctx, arbiter.Config{
			Args: args, Planner: h.planner, Holds: &h.holds, Evictor: h.evictor, Herald: herald, Scheduler: callbacks{h},
		})
		cfg.Suits = h.arbiter
	} else {
		cfg.Planner, cfg.Evictor = h.planner, h.evictor
	}
	h.coordinator = coordinator.New(cfg)
	h.writer = status.NewWriter(status.Config{
		Client: client, Recorder: h.api, Lull: &status.Lull{}, Reporter: v1.DefaultSchedulerName, Report: h.coordinator.Report,
		SetCondition: func(context.Context, gang.Ref, metav1.Condition) error { return nil },
	})
	h.queue = queue{admit: h.coordinator.Admit, changed: h.notify, entries: entries{}}
	h.coordinator.Start(h.ctx)
	h.writer.Run(h.ctx)
	return h
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) notify() {
	select {
	case h.work <- struct{}{}:
	default:
	}
}

// pass lets time pass. Meanwhile it delivers watch events, ends failed binding
// cycles, and runs the given tasks. A task reports whether it has done anything.
func (h *harness) pass(d time.Duration, tasks ...func() bool) {
	const limit = 10_000
	tasks = append([]func() bool{h.deliverWatchEvents, h.failNext}, tasks...)
	end := time.Now().Add(d)
	for range limit {
		synctest.Wait()
		switch {
		case slices.ContainsFunc(tasks, func(task func() bool) bool { return task() }):
		case !time.Now().Before(end):
			return
		default:
			select {
			case <-h.work:
			case <-time.After(time.Until(end)):
			}
		}
	}
	h.t.Fatalf("the scheduler is still busy after %d tasks", limit)
}

func (h *harness) deliverWatchEvents() (delivered bool) {
	old, current := h.watched, h.api.list()
	h.watched = current
	names := sets.KeySet(old).Insert(slices.Collect(maps.Keys(current))...)
	for _, name := range sets.List(names) {
		if old[name] != current[name] {
			h.deliver(old[name], current[name])
			delivered = true
		}
	}
	return delivered
}

// deliver takes nil for a pod that did not exist, or no longer does.
func (h *harness) deliver(old, pod *v1.Pod) {
	switch {
	case old != nil && old.Status.Phase == v1.PodSucceeded:
		if pod == nil {
			h.coordinator.PodRemoved(old.UID, true)
		}
	case pod == nil:
		h.podEnded(old)
	case pod.Status.Phase == v1.PodSucceeded:
		h.podEnded(old)
		h.coordinator.PodChanged(pod)
	case pod.Spec.NodeName == "":
		h.queue.put(pod, h.resolve(pod).Member)
		h.coordinator.PodChanged(pod)
	default:
		h.queue.remove(pod.UID)
		if cached, err := h.cache.GetPod(pod); err == nil {
			h.must(h.cache.UpdatePod(klog.Background(), cached, pod))
		} else {
			h.must(h.cache.AddPod(klog.Background(), pod))
		}
		if old == nil || old.Spec.NodeName == "" {
			h.clusterEvent(framework.EventAssignedPodAdd, nil, pod)
		}
		h.withdraw(sources.PodID(pod))
		h.coordinator.PodChanged(pod)
	}
}

// podEnded is for a pod that has left the watch of active pods.
func (h *harness) podEnded(pod *v1.Pod) {
	if cached, err := h.cache.GetPod(pod); err == nil {
		h.coordinator.Leaving(cached)
		h.freeRoom(cached)
	}
	h.queue.remove(pod.UID)
	h.coordinator.PodRemoved(pod.UID, false)
	h.withdraw(sources.PodID(pod))
}

func (h *harness) freeRoom(pod *v1.Pod) {
	h.must(h.cache.RemovePod(klog.Background(), pod))
	h.clusterEvent(framework.EventAssignedPodDelete, pod, nil)
}

func (h *harness) withdraw(id gang.ID) (freed bool) {
	if h.arbiter == nil {
		h.coordinator.Withdraw(id)
		return false
	}
	pod := h.arbiter.Withdraw(id)
	if pod != nil {
		callbacks{h}.RoomFreed(pod)
	}
	return pod != nil
}

// callbacks implements coordinator.Scheduler and arbiter.Scheduler. As in a real
// scheduler, Activate and RoomFreed call back into the Coordinator.
type callbacks struct{ *harness }

func (c callbacks) Activate(pods []*v1.Pod) { c.queue.activate(pods) }

func (c callbacks) RoomFreed(held *v1.Pod) {
	c.clusterEvent(framework.EventAssignedPodDelete, held, nil)
}

func (c callbacks) Reject(pod *v1.Pod, cause error) { c.queue.rejectAtPermit(pod.UID, cause.Error()) }

func (callbacks) HoldsBack(*v1.Pod) gang.Wait { return gang.Wait{} }

func (c callbacks) MayEvict(members []*v1.Pod) error { return c.evictor.Allows(members) }

func (c callbacks) Evict(members []*v1.Pod, why string) error {
	return c.evictor.Repair(c.ctx, members, why)
}

func (c callbacks) ReportChanged(id gang.ID) { c.writer.Changed(id) }

func (c callbacks) Residents(pods []*v1.Pod) []roster.Resident { return c.coordinator.Residents(pods) }

func (c callbacks) Wake(id gang.ID, pod *v1.Pod) { c.coordinator.Wake(id, pod) }
