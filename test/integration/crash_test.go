package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

func TestKilledAtAnyStageItStartsTheGangAndEvictsNobodyElse(t *testing.T) {
	at(t, func(s *scene) {
		s.muster.Kill()
		s.proceed()
		s.nextSecond()
		younger := s.pods("younger", 1)
		s.startMuster()
		s.train.runs(3)
		younger.waits(1, "Unschedulable")
		s.holdsNothing()
		s.until("there are as many victims as it takes", func() bool { return s.checker.Figures().Victims == s.victims })
	})
}

func TestStartThatACrashCutShortIsUndoneIfItsRoomIsGone(t *testing.T) {
	for name, replicas := range map[string]int32{"with just its minimum": 2, "with pods to spare": 3} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("repair: {after: 1s}"))
			// As in real life, pods are made and bound within one second.
			s.nextSecond()
			train := s.parallelSet("train", replicas, label("muster.dev/min-count", "2"))
			s.until("all pods exist", func() bool { _, pending := train.census(); return len(pending) == int(replicas) })
			s.bind("train-0", s.nodes(1, "cpu=1"))
			s.startMuster()
			s.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods")
			s.evicted(1, "train-0")
		})
	}
}

func TestCutStartOfOneOfSeveralGroupsIsUndone(t *testing.T) {
	s := prepare(t, operators)
	s.configure(musterProfile("repair: {after: 1s}"))
	s.lwsLeaders(s.example("leaderworkerset"))
	workers := s.lwsWorkers("0")
	s.until("the workers exist", func() bool { _, pending := workers.census(); return len(pending) == 2 })
	s.bind("serve-0", s.nodes(1, "cpu=1"))
	s.startMuster()
	s.event("LeaderWorkerSet/serve", "Repairing", "its start stopped at 1 of its 3 pods")
}

func TestRequestToStopLetsTheGangThatIsBeingBoundFinish(t *testing.T) {
	at(t, func(s *scene) {
		go s.muster.Stop()
		s.until("Muster is stopping", func() bool { return s.muster.Exited() || strings.Contains(s.muster.Log(), "Finishing") })
		s.proceed()
		s.until("Muster has stopped", s.muster.Exited)
		// One that has bound nothing is left to the next leader.
		s.train.runs(3 * s.bound)
	}, "between two bindings", "at Permit")
}

// elect makes replicas compete for a short lease.
func (s *story) elect() {
	s.flags = append(s.flags, "--leader-elect=true", "--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=200ms")
	s.t.Cleanup(s.freeLease)
	s.freeLease()
}

func (s *story) freeLease() {
	s.kubectl("delete", "lease", "muster", "--namespace", metav1.NamespaceSystem, "--ignore-not-found")
}

func TestStandbyWritesNothingAndThenCompletesTheGang(t *testing.T) {
	for _, stage := range []string{"between two bindings", "between two evictions"} {
		t.Run(stage, func(t *testing.T) {
			s := newScene(t)
			s.elect()
			stages[stage](s)
			leader, writes := s.muster, s.recordWrites()
			s.startMuster()
			s.pods("incomplete", 1, inGang("incomplete", 2)).waits(1, "MembersMissing")
			if paths := writes(); len(paths) > 0 {
				t.Errorf("the standby wrote %q", paths)
			}
			leader.Kill()
			s.proceed()
			s.train.runs(3)
			s.until("there are as many victims as it takes", func() bool { return s.checker.Figures().Victims == s.victims })
		})
	}
}

func TestFrozenLeaderWritesNothingWhenItWakes(t *testing.T) {
	s := newScene(t)
	s.elect()
	var woken atomic.Bool
	var retries atomic.Int32
	var late atomic.Pointer[string]
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/train-2/binding"): // One retry may have been on its way.
			if woken.Load() && retries.Add(1) > 1 {
				late.Store(&r.URL.Path)
			}
			cluster.Refuse(http.StatusBadRequest)(w, r, apiServer)
			return
		case woken.Load() && r.Method != http.MethodGet && strings.Contains(r.URL.Path, s.namespace):
			late.Store(&r.URL.Path)
		}
		apiServer.ServeHTTP(w, r)
	})
	frozen := s.startMuster()
	s.submit().waitsBeside(2, 1, "BindingFailed")
	s.recordWrites()
	s.startMuster()

	frozen.Suspend()
	s.train.runs(3)
	// The sleeper hears of these at once, and has neither been told that it is deposed nor seen them placed.
	s.nodes(1, "cpu=2")
	s.gang("next", 2).runs(2)
	s.gang("waiting", 2).waits(2, "Unschedulable")
	woken.Store(true)
	frozen.Resume()
	s.pods("incomplete", 1, inGang("incomplete", 2))
	s.nodes(1, "cpu=2")
	s.until("the old leader has exited", frozen.Exited)
	if path := late.Load(); path != nil {
		t.Errorf("the old leader wrote %s", *path)
	}
}

func TestNewLeaderSeesTheLastBindingsOfTheOldOneBeforeItPlans(t *testing.T) {
	s := prepare(t)
	s.elect()
	_, err := s.Kubectl(s.ctx, `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: muster, namespace: kube-system},
	  spec: {holderIdentity: old, leaseDurationSeconds: 3600}}`, "create", "--filename=-")
	s.must(err)
	var watches cluster.Watches
	s.intercept(watches.Serve)
	node := s.nodes(1, "cpu=2")
	train := s.gang("train", 2)
	s.startMuster()

	watches.Stall()
	s.pods("last", 1, runningOn(node))
	s.freeLease()
	s.until("the standby has the lease", func() bool { return s.metric(plans) > 0 || strings.Contains(s.muster.Log(), "Waiting for the watch") })
	watches.Resume()
	train.waits(2, "Unschedulable")
}

// bind stands for a binding by a leader that is gone.
func (s *story) bind(pod, node string) {
	s.t.Helper()
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: v1.ObjectReference{Name: node}}
	s.must(s.Client.CoreV1().Pods(s.namespace).Bind(s.ctx, binding, metav1.CreateOptions{}))
}
