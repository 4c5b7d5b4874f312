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
	atStages(t, func(f *stagedGang) {
		f.muster.Kill()
		f.proceed()
		f.nextSecond()
		younger := f.pods("younger", 1)
		f.startMuster()
		f.train.runs(3)
		younger.waits(1, "Unschedulable")
		f.holdsNothing()
		f.until("there are as many victims as it takes", func() bool { return f.checker.Figures().Victims == f.victims })
	})
}

func TestStartThatACrashInterruptedIsUndoneIfItsRoomIsGone(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int32{"with just its minimum": 2, "with pods to spare": 3} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("repair: {after: 1s}"))
			// As in real life, pods are made and bound within one second.
			f.nextSecond()
			train := f.parallelSet("train", replicas, label("muster.dev/min-count", "2"))
			f.until("all pods exist", func() bool { _, pending := train.list(); return len(pending) == int(replicas) })
			f.bind("train-0", f.nodes(1, "cpu=1"))
			f.startMuster()
			f.event("StatefulSet/train", "Repairing", "its start stopped at 1 of its 2 pods")
			f.evicted(1, "train-0")
		})
	}
}

func TestIncompleteStartOfOneOfSeveralGroupsIsUndone(t *testing.T) {
	f := newFixture(t, operators)
	f.configure(musterProfile("repair: {after: 1s}"))
	f.lwsLeaders(f.example("leaderworkerset"), 2)
	workers := f.lwsWorkers("0")
	f.until("the workers exist", func() bool { _, pending := workers.list(); return len(pending) == 2 })
	f.bind("serve-0", f.nodes(1, "cpu=1"))
	f.startMuster()
	f.event("LeaderWorkerSet/serve", "Repairing", "its start stopped at 1 of its 3 pods")
}

func TestRequestToStopLetsTheGangThatIsBeingBoundFinish(t *testing.T) {
	atStages(t, func(f *stagedGang) {
		go f.muster.Stop()
		f.until("Muster is stopping", func() bool { return f.muster.Exited() || strings.Contains(f.muster.Log(), "Finishing") })
		f.proceed()
		f.until("Muster has stopped", f.muster.Exited)
		// A gang with no member bound is left to the next leader.
		f.train.runs(3 * f.bound)
	}, "between two bindings", "at Permit")
}

// useLeaderElection makes replicas compete for a short lease.
func (f *fixture) useLeaderElection() {
	f.flags = append(f.flags, "--leader-elect=true", "--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=200ms")
	f.t.Cleanup(f.deleteLease)
	f.deleteLease()
}

func (f *fixture) deleteLease() {
	f.kubectl("delete", "lease", "muster", "--namespace", metav1.NamespaceSystem, "--ignore-not-found")
}

func TestStandbyWritesNothingAndThenCompletesTheGang(t *testing.T) {
	t.Parallel()
	for _, stage := range []string{"between two bindings", "between two evictions"} {
		t.Run(stage, func(t *testing.T) {
			f := newStagedGang(t)
			f.useLeaderElection()
			stages[stage](f)
			leader, writes := f.muster, f.recordWrites()
			f.startMuster()
			f.pods("incomplete", 1, inGang("incomplete", 2)).waits(1, "MembersMissing")
			if paths := writes(); len(paths) > 0 {
				t.Errorf("the standby wrote %q", paths)
			}
			leader.Kill()
			f.proceed()
			f.train.runs(3)
			f.until("there are as many victims as it takes", func() bool { return f.checker.Figures().Victims == f.victims })
		})
	}
}

func TestSuspendedLeaderWritesNothingWhenItResumes(t *testing.T) {
	f := newStagedGang(t)
	f.useLeaderElection()
	var resumed atomic.Bool
	var retries atomic.Int32
	var late atomic.Pointer[string]
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/train-2/binding"): // One retry may have been on its way.
			if resumed.Load() && retries.Add(1) > 1 {
				late.Store(&r.URL.Path)
			}
			cluster.Refuse(http.StatusBadRequest)(w, r, apiServer)
			return
		case resumed.Load() && r.Method != http.MethodGet && strings.Contains(r.URL.Path, f.namespace):
			late.Store(&r.URL.Path)
		}
		apiServer.ServeHTTP(w, r)
	})
	suspended := f.startMuster()
	f.submit().waitsPartlyBound(2, 1, "BindingFailed")
	f.recordWrites()
	f.startMuster()

	suspended.Suspend()
	f.train.runs(3)
	// When it resumes, the old leader sees these pods before it learns that they are bound and that it has lost the lease.
	f.nodes(1, "cpu=2")
	f.gang("next", 2).runs(2)
	f.gang("waiting", 2).waits(2, "Unschedulable")
	resumed.Store(true)
	suspended.Resume()
	f.pods("incomplete", 1, inGang("incomplete", 2))
	f.nodes(1, "cpu=2")
	f.until("the old leader has exited", suspended.Exited)
	if path := late.Load(); path != nil {
		t.Errorf("the old leader wrote %s", *path)
	}
}

func TestNewLeaderSeesTheLastBindingsOfTheOldOneBeforeItPlans(t *testing.T) {
	f := newFixture(t)
	f.useLeaderElection()
	_, err := f.Kubectl(f.ctx, `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: muster, namespace: kube-system},
	  spec: {holderIdentity: old, leaseDurationSeconds: 3600}}`, "create", "--filename=-")
	f.must(err)
	var watches cluster.Watches
	f.intercept(watches.Serve)
	node := f.nodes(1, "cpu=2")
	train := f.gang("train", 2)
	f.startMuster()

	watches.Stall()
	f.pods("last", 1, runningOn(node))
	f.deleteLease()
	f.until("the standby has the lease", func() bool { return f.metric(plans) > 0 || strings.Contains(f.muster.Log(), "Waiting for the watch") })
	watches.Resume()
	train.waits(2, "Unschedulable")
}

// bind binds a pod directly, as an earlier leader would have.
func (f *fixture) bind(pod, node string) {
	f.t.Helper()
	binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: v1.ObjectReference{Name: node}}
	f.must(f.Client.CoreV1().Pods(f.namespace).Bind(f.ctx, binding, metav1.CreateOptions{}))
}
