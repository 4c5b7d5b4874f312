package launch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/gang"
)

var errLostNode = errors.New("a node was lost")

// planned returns a launch of pods p0, p1, ... on nodes n0, n1, ..., in the given stages.
func planned(stages ...Stage) *Launch {
	var pods []*framework.PodInfo
	for i := range stages {
		pod := &v1.Pod{Spec: v1.PodSpec{NodeName: fmt.Sprint("n", i)}}
		pod.Name = fmt.Sprint("p", i)
		pods = append(pods, &framework.PodInfo{Pod: pod})
	}
	l := New(gang.Tally{}, pods)
	for i, stage := range stages {
		l.Seats[i].Advance(stage)
	}
	return l
}

func enter(t *testing.T, l *Launch, phase Phase) {
	t.Helper()
	if err := l.Enter(phase); err != nil {
		t.Fatal(err)
	}
}

func TestMembersReserveOneByOneInThePlansOrder(t *testing.T) {
	l := planned(Planned, Planned, Planned)
	for i, seat := range l.Seats {
		if l.Next() != seat {
			t.Fatalf("it is not the turn of seat %d", i)
		}
		if seat.Advance(Pinned); l.Next() != nil {
			t.Fatalf("another seat is called while seat %d is in its cycle", i)
		}
		if last := seat.Advance(Reserved); last != (i == 2) {
			t.Fatalf("seat %d is the last to reserve: %t", i, last)
		}
		if reserved := l.In(Reserved); len(reserved) != i+1 || reserved[i] != seat.Pod.Pod {
			t.Fatalf("after seat %d, %d pods are reserved", i, len(reserved))
		}
	}
	if l.Next() != nil {
		t.Error("a seat is called after all have reserved")
	}
}

func TestAnAbortIsFinalAndKeepsItsFirstCause(t *testing.T) {
	l := planned(Reserved, Planned)
	if !l.Abort(errLostNode) || l.Abort(errors.New("a sibling was rejected")) {
		t.Error("the first abort, and only that, must end the launch")
	}
	if l.Next() != nil {
		t.Error("a seat is still called")
	}
	for _, phase := range []Phase{Preparing, Binding} {
		if err := l.Enter(phase); !errors.Is(err, errLostNode) {
			t.Errorf("entering phase %d: %v, want %v", phase, err, errLostNode)
		}
	}
}

func TestTheBarrier(t *testing.T) {
	for name, tc := range map[string]struct {
		event func(l *Launch, stop context.CancelFunc)
		want  error
	}{
		"opens when binding begins":     {func(l *Launch, _ context.CancelFunc) { _ = l.Enter(Binding) }, nil},
		"passes on an abort's cause":    {func(l *Launch, _ context.CancelFunc) { l.Abort(errLostNode) }, errLostNode},
		"ends when the scheduler stops": {func(_ *Launch, stop context.CancelFunc) { stop() }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := planned(Prepared, Prepared)
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				results := make(chan error, len(l.Seats))
				for range l.Seats {
					go func() { results <- l.AwaitBinding(ctx) }()
				}
				enter(t, l, Preparing)
				if synctest.Wait(); len(results) > 0 {
					t.Fatal("a member passed while the gang was preparing")
				}
				tc.event(l, stop)
				for range l.Seats {
					if err := <-results; !errors.Is(err, tc.want) {
						t.Errorf("got %v, want %v", err, tc.want)
					}
				}
			})
		})
	}
}

func TestAnAbortAndTheStartOfBindingNeverBothWin(t *testing.T) {
	for round := range 500 {
		l := planned(Prepared)
		var opened, aborted bool
		racers := []func(){func() { opened = l.Enter(Binding) == nil }, func() { aborted = l.Abort(errLostNode) }}
		var wg sync.WaitGroup
		wg.Go(racers[round%2])
		wg.Go(racers[1-round%2])
		wg.Wait()
		if err := l.AwaitBinding(t.Context()); opened == aborted || (err == nil) != opened {
			t.Fatalf("opened %t, aborted %t, and the barrier says %v", opened, aborted, err)
		}
	}
}

func TestAnAbortEndsItsContextWithTheCause(t *testing.T) {
	l := planned(Reserved, Reserved)
	if l.Aborted().Err() != nil {
		t.Fatal("the context ended before the abort")
	}
	l.Abort(errLostNode)
	if cause := context.Cause(l.Aborted()); !errors.Is(cause, errLostNode) {
		t.Errorf("the cause is %v, want %v", cause, errLostNode)
	}
}

func TestEachPhaseHasItsOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := planned(Reserved)
		later := <-time.After(time.Minute) // On the bubble's clock.
		enter(t, l, Preparing)
		if phase, since := l.Phase(); phase != Preparing || !since.Equal(later) {
			t.Errorf("phase %d since %v, want %d since %v", phase, since, Preparing, later)
		}
	})
}

func TestOver(t *testing.T) {
	for name, tc := range map[string]struct {
		phase  Phase
		stages []Stage
		over   bool
		bound  int
	}{
		"nobody has begun":                        {phase: Reserving, stages: []Stage{Planned, Planned}},
		"a binding is being retried":              {phase: Binding, stages: []Stage{Bound, Prepared}, bound: 1},
		"a binding was given up":                  {phase: Binding, stages: []Stage{Bound, Returned}, over: true, bound: 1},
		"aborted, with a member at Permit":        {phase: Aborted, stages: []Stage{Reserved, Returned}},
		"aborted, with a member in its cycle":     {phase: Aborted, stages: []Stage{Returned, Pinned}},
		"aborted before a member was ever called": {phase: Aborted, stages: []Stage{Returned, Planned}, over: true},
	} {
		l := planned(tc.stages...)
		if tc.phase == Aborted {
			l.Abort(errLostNode)
		} else {
			enter(t, l, tc.phase)
		}
		if over, bound := l.Over(); over != tc.over || bound != tc.bound {
			t.Errorf("%s: over %t with %d bound, want %t with %d", name, over, bound, tc.over, tc.bound)
		}
	}
}

func TestAFailedBindingIsReportedWhileItIsRetried(t *testing.T) {
	l, refused := planned(Prepared, Prepared), errors.New("a webhook refused")
	l.Seats[1].BindFailed(refused)
	if err := l.BindErr(); !errors.Is(err, refused) || !strings.Contains(err.Error(), "pod p1 to node n1") {
		t.Errorf("got %v, want the pod, its node and the refusal", err)
	}
	if l.Seats[1].Advance(Bound); l.BindErr() != nil {
		t.Errorf("still reported once bound: %v", l.BindErr())
	}
}
