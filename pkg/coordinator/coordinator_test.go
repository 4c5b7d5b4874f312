package coordinator

import (
	"context"
	"errors"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/apis/config"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

// loop plays the scheduler for gangs of one size: it has only a queue.
type loop struct {
	Scheduler
	*Coordinator
	queue      []*v1.Pod
	preEnqueue func()
}

func (l *loop) Activate(pods []*v1.Pod) { l.queue = append(l.queue, pods...) }
func (*loop) RoomFreed(*v1.Pod)         {}
func (*loop) ReportChanged(gang.ID)     {}

func (l *loop) HoldsBack(*v1.Pod) gang.Wait {
	l.preEnqueue()
	return gang.Wait{}
}

func newLoop(tb testing.TB, gangs, size int) *loop {
	l, args := &loop{preEnqueue: func() {}}, &config.MusterArgs{}
	(&argsv1.MusterArgs{}).ConvertTo(args)
	l.Coordinator = New(Config{Args: args, Holds: &holds.Ledger{}, Scheduler: l, Resolve: func(pod *v1.Pod) sources.Resolution {
		id := gang.ID{Ref: gang.Ref{Name: pod.GenerateName}}
		return sources.Resolution{Member: true, Ours: true, Declaration: gang.Declaration{Gang: id, Min: gang.Minimum(size)}}
	}})
	tb.Cleanup(l.timers.ShutDown)
	for i := range gangs * size {
		name := fmt.Sprint("p", i)
		l.PodChanged(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), GenerateName: fmt.Sprint("g", i/size)}})
	}
	// As Start does, but with no worker beside the loop.
	l.send(lifecycle.Resync{})
	return l
}

func (l *loop) pop() *v1.Pod {
	pod := l.queue[0]
	l.queue = l.queue[1:]
	return pod
}

// refuse fails a plan because of a plugin.
func (l *loop) refuse(pod *v1.Pod, cycle Cycle, plugin string) {
	l.FinishPlan(context.Background(), pod, cycle, whatif.Outcome{Wait: gang.Wait{Reason: gang.NoRoom}, Refusers: sets.New(plugin), Shapes: []*v1.Pod{pod}}, 0, nil)
	l.Gated(pod)
}

func (l *loop) refuseAll() {
	for len(l.queue) > 0 {
		pod := l.pop()
		l.refuse(pod, l.BeginCycle(pod), "Fit")
	}
}

func from(plugin string) []HintedEvent {
	return []HintedEvent{{PluginKey: PluginKey{Plugin: plugin}, Helps: func([]*v1.Pod) bool { return true }}}
}

func TestGangIsWokenOnlyByThePluginsThatRefusedItAndOnlyOnce(t *testing.T) {
	l := newLoop(t, 3, 2)
	l.refuseAll()
	for i, step := range []struct {
		plugin string
		woken  int
	}{{"Affinity", 0}, {"Fit", 3}, {"Fit", 0}} {
		if woken := l.OnClusterEvent(from(step.plugin)); len(woken) != step.woken {
			t.Errorf("event %d, from %s, woke %d gangs, want %d", i, step.plugin, len(woken), step.woken)
		}
	}
}

func TestEventBetweenTheSnapshotAndThePlansEndIsNotMissed(t *testing.T) {
	for plugin, again := range map[string]int{"Fit": 1, "Affinity": 0} {
		l := newLoop(t, 1, 2)
		pod := l.pop()
		l.InCycle(true)
		l.OnClusterEvent(from(plugin))
		l.refuse(pod, l.BeginCycle(pod), "Fit")
		if len(l.queue) != again {
			t.Errorf("after an event from %s, %d pods are in the queue, want %d", plugin, len(l.queue), again)
		}
	}
}

func TestEventsAreAwaitedOnlyWhileAGangWaitsOrMayComeToWait(t *testing.T) {
	l := newLoop(t, 1, 2)
	expect := func(when string, want bool) {
		t.Helper()
		if got := l.AwaitsEvents(); got != want {
			t.Errorf("%s, AwaitsEvents is %t", when, got)
		}
	}
	expect("before the first plan", false)
	l.InCycle(true)
	expect("during a cycle", true)
	l.refuseAll()
	l.InCycle(false)
	expect("once the gang waits", true)
	l.OnClusterEvent(from("Fit"))
	expect("once it is back in the queue", false)
}

func TestPlanIsAbandonedWhenItsGangLosesAMember(t *testing.T) {
	l := newLoop(t, 1, 2)
	pod := l.pop()
	cycle := l.BeginCycle(pod)
	ctx, done := l.WhileNeeded(t.Context(), cycle.Gang)
	defer done()
	if l.send(lifecycle.Resync{}); ctx.Err() != nil {
		t.Fatal("the plan of a whole gang is abandoned")
	}
	l.PodRemoved("p1", false)
	if l.send(lifecycle.Resync{}); !errors.Is(context.Cause(ctx), lifecycle.ErrPlanAbandoned) {
		t.Fatalf("the plan's context has the cause %v", context.Cause(ctx))
	}
	l.FinishPlan(ctx, pod, cycle, whatif.Outcome{}, 0, context.Cause(ctx))
	l.Gated(pod)

	l.PodChanged(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p2", UID: "p2", GenerateName: "g0"}})
	if l.send(lifecycle.Resync{}); len(l.queue) != 1 {
		t.Errorf("%d pods are in the queue once the gang is whole again, want one without a backoff", len(l.queue))
	}
}

// A plugin may take locks of its own, under which the queue calls the Coordinator.
func TestOtherPluginsAreCalledWithoutTheLock(t *testing.T) {
	l, calls := newLoop(t, 1, 2), map[string]int{}
	call := func(what string) {
		if calls[what]++; !l.mu.TryLock() {
			t.Fatalf("%s is called under the lock", what)
		}
		l.mu.Unlock()
	}
	l.preEnqueue = func() { call("PreEnqueue") }
	event := []HintedEvent{{PluginKey: PluginKey{Plugin: "Fit"}, Helps: func([]*v1.Pod) bool {
		call("a hint")
		return false
	}}}

	l.InCycle(true)
	l.OnClusterEvent(event)
	l.refuseAll()
	l.OnClusterEvent(event)
	l.PodChanged(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "late", UID: "late", GenerateName: "g0"}})
	l.send(lifecycle.Resync{})
	if calls["PreEnqueue"] != 1 || calls["a hint"] != 2 {
		t.Errorf("the calls are %v, want one of PreEnqueue, and a hint for the event in the cycle and for the one after", calls)
	}
}

func BenchmarkWaitingGangs(b *testing.B) {
	for _, gangs := range []int{1000, 10_000} {
		l := newLoop(b, gangs, 16)
		l.refuseAll()
		b.Run(fmt.Sprint("an event that helps none of ", gangs), func(b *testing.B) {
			for b.Loop() {
				l.OnClusterEvent(from("Affinity"))
			}
		})
		b.Run(fmt.Sprint("an event that may help all ", gangs), func(b *testing.B) {
			for b.Loop() {
				l.Activate(l.OnClusterEvent(from("Fit")))
				l.refuseAll()
			}
		})
	}
}

// BenchmarkAttempt leads the members of a planned gang from the queue to their bindings.
func BenchmarkAttempt(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size, " members"), func(b *testing.B) {
			for b.Loop() {
				l := newLoop(b, 1, size)
				pod := l.pop()
				cycle, outcome := l.BeginCycle(pod), whatif.Outcome{}
				for _, pending := range cycle.Request.Pending {
					placed := *pending
					placed.Spec.NodeName = pending.Name
					outcome.Plan = append(outcome.Plan, &framework.PodInfo{Pod: &placed})
				}
				member := l.FinishPlan(context.Background(), pod, cycle, outcome, 0, nil).Assignment
				for !l.Reserved(member) {
					member = l.BeginCycle(l.pop()).Assignment
				}
				if err := l.Enter(member, attempt.Binding); err != nil {
					b.Fatal(err)
				}
				for _, member := range member.Launch.Seats {
					l.Prepared(member)
					l.Bound(member)
				}
			}
		})
	}
}
