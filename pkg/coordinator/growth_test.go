package coordinator

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/launch"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

// loop plays the scheduler for gangs of one size: it has only a queue.
type loop struct {
	Scheduler
	*Coordinator
	queue []*v1.Pod
}

func (l *loop) Activate(pods []*v1.Pod)   { l.queue = append(l.queue, pods...) }
func (*loop) RoomFreed(*v1.Pod)           {}
func (*loop) HoldsBack(*v1.Pod) gang.Wait { return gang.Wait{} }
func (*loop) ReportChanged(gang.ID)       {}
func (*loop) Suspend(gang.ID)             {}
func (*loop) Resume(gang.ID)              {}
func (*loop) Withdraw(gang.ID) *v1.Pod    { return nil }

func newLoop(tb testing.TB, gangs, size int) *loop {
	l, args := &loop{}, &config.MusterArgs{}
	(&argsv1.MusterArgs{}).ConvertTo(args)
	l.Coordinator = New(Config{Args: args, Holds: &holds.Ledger{}, Suits: l, Scheduler: l, Resolve: func(pod *v1.Pod) sources.Resolution {
		id := gang.ID{Ref: gang.Ref{Name: pod.GenerateName}}
		return sources.Resolution{Member: true, Ours: true, Declaration: gang.Declaration{Gang: id, Min: gang.Minimum(size)}}
	}})
	tb.Cleanup(l.unsettled.ShutDown)
	for i := range gangs * size {
		name := fmt.Sprint("p", i)
		l.PodChanged(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), GenerateName: fmt.Sprint("g", i/size)}})
	}
	// As Start does, but with no worker beside the loop.
	l.mu.Lock()
	defer l.unlock()
	for _, g := range l.gangs {
		l.settle(g)
	}
	return l
}

func (l *loop) pop() *v1.Pod {
	pod := l.queue[0]
	l.queue = l.queue[1:]
	return pod
}

// refuse gives a scout's gang the verdict that a plugin is in its way.
func (l *loop) refuse(scout *v1.Pod, turn Turn, plugin string) {
	l.Planned(scout, turn, whatif.Outcome{Wait: gang.Wait{Reason: gang.NoRoom}, Refusers: sets.New(plugin), Shapes: []*v1.Pod{scout}}, 0, nil)
	l.Parked(scout)
}

func (l *loop) refuseAll(plugin string) {
	for len(l.queue) > 0 {
		scout := l.pop()
		l.refuse(scout, l.Begin(scout), plugin)
	}
}

func from(plugin string) []News {
	return []News{{Topic: Topic{Plugin: plugin}, Helps: func([]*v1.Pod) bool { return true }}}
}

func TestGangHearsOnlyItsRefusersAndOnlyOnce(t *testing.T) {
	l := newLoop(t, 3, 2)
	l.refuseAll("Fit")
	for i, step := range []struct {
		plugin string
		woken  int
	}{{"Affinity", 0}, {"Fit", 3}, {"Fit", 0}} {
		if scouts := l.Hear(from(step.plugin)); len(scouts) != step.woken {
			t.Errorf("event %d, from %s, woke %d gangs, want %d", i, step.plugin, len(scouts), step.woken)
		}
	}
}

func TestEventBetweenTheSnapshotAndTheVerdictIsNotMissed(t *testing.T) {
	for plugin, again := range map[string]int{"Fit": 1, "Affinity": 0} {
		l := newLoop(t, 1, 2)
		scout := l.pop()
		l.InCycle(true)
		l.Hear(from(plugin))
		l.refuse(scout, l.Begin(scout), "Fit")
		if len(l.queue) != again {
			t.Errorf("after an event from %s, %d pods are in the queue, want %d", plugin, len(l.queue), again)
		}
	}
}

func BenchmarkWaitingGangs(b *testing.B) {
	for _, gangs := range []int{1000, 10_000} {
		l := newLoop(b, gangs, 16)
		l.refuseAll("Fit")
		b.Run(fmt.Sprint("an event that helps none of ", gangs), func(b *testing.B) {
			for b.Loop() {
				l.Hear(from("Affinity"))
			}
		})
		b.Run(fmt.Sprint("an event that may help all ", gangs), func(b *testing.B) {
			for b.Loop() {
				l.Activate(l.Hear(from("Fit")))
				l.refuseAll("Fit")
			}
		})
	}
}

// BenchmarkLaunch leads the members of a planned gang from the queue to their bindings.
func BenchmarkLaunch(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size, " members"), func(b *testing.B) {
			for b.Loop() {
				l := newLoop(b, 1, size)
				scout := l.pop()
				turn, outcome := l.Begin(scout), whatif.Outcome{}
				for _, pod := range turn.Request.Pending {
					placed := *pod
					placed.Spec.NodeName = pod.Name
					outcome.Plan = append(outcome.Plan, &framework.PodInfo{Pod: &placed})
				}
				seat := l.Planned(scout, turn, outcome, 0, nil).Seat
				for !l.Reserved(seat) {
					seat = l.Begin(l.pop()).Seat
				}
				if err := l.Enter(seat, launch.Binding); err != nil {
					b.Fatal(err)
				}
				for _, seat := range seat.Launch.Seats {
					l.Prepared(seat)
					l.Bound(seat)
				}
			}
		})
	}
}
