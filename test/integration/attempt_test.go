package integration

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const plansDropped = "muster_plans_dropped_total"

// pauseAttempt starts Muster, creates a gang, and returns once an extender blocks the scheduling
// cycle of the named member. Opening the gate lets the cycle go on. The extender is also called
// while the gang is planned, so it blocks only after the metrics have counted a plan.
func (f *fixture) pauseAttempt(pod string, createGang func()) *gate {
	g, started := f.gate(), make(chan struct{})
	var reached atomic.Bool
	f.configure(musterProfile("") + f.extender(func(name, _ string) bool {
		// A later cycle of the member asks for no metrics, since the test may end and kill Muster meanwhile.
		if <-started; name == pod && (reached.Load() || f.metric(plans) > 0) {
			reached.Store(true)
			g.wait()
		}
		return true
	}))
	g.close()
	f.startMuster()
	close(started)
	createGang()
	f.until("pod "+pod+" has reached the extender", reached.Load)
	return g
}

func TestPlanThatGoesStaleBindsNobody(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(f *fixture)
		event  string
	}{
		"a reserved node is filled":  {func(f *fixture) { f.pods("other", 1, boundTo("n1")) }, "AssignedPodAdd"},
		"a planned node is filled":   {func(f *fixture) { f.pods("other", 1, boundTo("n3")) }, "AssignedPodAdd"},
		"a reserved node is tainted": {func(f *fixture) { f.kubectl("taint", "node", "n1", "reserved:NoSchedule") }, "NodeUpdateNodeTaint"},
		"a reserved node is deleted": {func(f *fixture) { f.kubectl("delete", "node", "n1") }, "NodeDelete"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.nodes(3, "cpu=1")
			train := f.pods("train", 0, inGang("train", 3))
			attempt := f.pauseAttempt("train-1", func() {
				train.add(1, selecting(v1.LabelHostname, "n1"))
				train.add(1, selecting(v1.LabelHostname, "n2"))
				train.add(1, selecting(v1.LabelHostname, "n3"))
			})
			f.changeAndAwait(test.event, func() { test.change(f) })
			attempt.open()

			train.waits(3, "Unschedulable")
			f.metricReaches(plansDropped, 1)
			f.pods("lone", 1, selecting(v1.LabelHostname, "n2")).runs(1)
		})
	}
}

func TestPlannedNodeThatIsTakenLeadsToANewPlan(t *testing.T) {
	f := newFixture(t)
	f.nodes(3, "cpu=1")
	var train *podSet
	attempt := f.pauseAttempt("train-1", func() { train = f.gang("train", 3) })
	f.changeAndAwait("AssignedPodAdd", func() { f.pods("other", 1, boundTo("n1")) })
	f.nodes(1, "cpu=1")
	attempt.open()
	train.runsOn("n2", "n3", "n4")
}

func TestMemberThatIsDeletedDuringTheAttemptBindsNobody(t *testing.T) {
	t.Parallel()
	for _, deleted := range []string{"train-0", "train-1", "train-2"} {
		t.Run(deleted, func(t *testing.T) {
			f := newFixture(t)
			f.nodes(3, "cpu=1")
			var train *podSet
			attempt := f.pauseAttempt("train-1", func() { train = f.gang("train", 3) })
			f.changeAndAwait("UnscheduledPodDelete", func() { f.remove(deleted) })
			attempt.open()

			train.waits(2, "MembersMissing")
			f.pods("others", 3).runs(3)
		})
	}
}

func TestPlanInFlightKeepsItsRoomFromAllButAHigherPriority(t *testing.T) {
	f := newFixture(t)
	f.nodes(2, "cpu=1")
	urgent := f.urgent()
	var train *podSet
	attempt := f.pauseAttempt("train-0", func() {
		// Of equal priority and older, the competitors are ahead in the queue once their scheduling gates are removed.
		f.pods("competitor", 1, schedulingGated)
		f.pods("competitors", 2, inGang("competitors", 1), schedulingGated)
		f.syncWithMuster()
		train = f.gang("train", 2)
	})
	for _, pod := range []string{"competitor-0", "competitors-0"} {
		f.update(pod, "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	}
	f.metricReaches(`scheduler_pending_pods{queue="active"}`, 2)
	attempt.open()
	train.runs(2)
	f.event("Pod/competitor-0", "FailedScheduling", `room held for gang "train"`)
	if n := f.metric(plansDropped); n != 0 {
		t.Errorf("%v plans were dropped", n)
	}
	f.pods("high", 1, urgent)
	train.runs(1)
}

const slowVolume = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow}, provisioner: example.com/absent, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

func TestVolumeThatIsNeverProvisionedBindsNoSiblingAndFreesTheRoom(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("prepareTimeout: 3s"))
	f.apply(slowVolume)
	f.startMuster()
	f.nodes(1, "cpu=3")
	train := f.pods("train", 2, inGang("train", 3))
	train.add(1, mounting("data"))

	train.waits(3, "Preparing", "pod train-2 (PersistentVolumeClaim data)")
	train.waits(3, "StartFailed", "pod train-2 (PersistentVolumeClaim data) was not ready to be bound within 3s")
	f.pods("others", 3).runs(3)
}

func TestGangStartsOnceItsSlowVolumeIsProvisioned(t *testing.T) {
	f := newFixture(t)
	f.apply(slowVolume)
	f.startMuster()
	f.nodes(1, "cpu=2")
	train := f.pods("train", 1, inGang("train", 2))
	train.add(1, mounting("data"))
	train.waits(2, "Preparing")
	f.provision()
	train.runs(2)
}

// provision creates the volume that slowVolume's claim waits for, unless the claim is gone.
// Without the claim's UID, the volume would wait for the binder's resync.
func (f *fixture) provision() {
	f.t.Helper()
	claim, err := f.Client.CoreV1().PersistentVolumeClaims(f.namespace).Get(f.ctx, "data", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return
	}
	f.must(err)
	f.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {storageClassName: slow, capacity: {storage: 1Gi},
	  accessModes: [ReadWriteOnce, ReadWriteMany], hostPath: {path: /data}, claimRef: {namespace: %[1]s, name: data, uid: %[2]q}}}`, f.namespace, claim.UID)
}

func TestNodeThatIsLostWhileAVolumeIsProvisionedBindsNobody(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(f *fixture){
		"deleted": func(f *fixture) { f.kubectl("delete", "node", "n1") },
		"filled":  func(f *fixture) { f.pods("other", 1, boundTo("n1")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t)
			f.apply(slowVolume)
			f.nodes(2, "cpu=1")
			train := f.pods("train", 0, inGang("train", 2))
			train.add(1, selecting(v1.LabelHostname, "n1"))
			train.add(1, mounting("data"))
			train.waits(2, "Preparing")
			change(f)
			f.provision()
			train.waits(2, "Unschedulable")
		})
	}
}

func TestSurplusMemberInPreBindIsNotBoundWhenTheGangLosesItsMinimum(t *testing.T) {
	f := startFixture(t)
	f.apply(slowVolume)
	f.nodes(1, "cpu=8")
	train := f.gang("train", 2)
	train.runs(2)
	train.add(1, mounting("data"))
	f.fieldIsSet(1, "persistentvolumeclaims", `.metadata.annotations.volume\.kubernetes\.io/selected-node`)

	f.remove("train-0", "train-1")
	train.waits(1, "MembersMissing")
	train.add(1)
	train.waits(2, "Preparing")
	f.provision()
	train.runs(2)
}

func TestGangIsPlannedBesideAHoldWhoseNodeIsGone(t *testing.T) {
	f := newFixture(t)
	f.nodes(4, "cpu=1")
	urgent := f.urgent()
	// Of the same priority and older, the competitor is planned between the members of train.
	competitor := f.gang("competitor", 1, urgent, schedulingGated, selecting(v1.LabelHostname, "n4"))
	attempt := f.pauseAttempt("train-0", func() {
		f.syncWithMuster()
		train := f.pods("train", 0, inGang("train", 3), urgent, antiAffinityTo("train"))
		for _, node := range []string{"n1", "n2", "n3"} {
			train.add(1, selecting(v1.LabelHostname, node))
		}
	})
	f.kubectl("delete", "node", "n3")
	f.update("competitor-0", "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	f.metricReaches(`scheduler_pending_pods{queue="active"}`, 1)
	attempt.open()
	competitor.runs(1)
}

func TestRefusedBindingIsRetriedWhileThePodKeepsItsRoom(t *testing.T) {
	f := newFixture(t)
	allow := f.refuseBindings("train-1")
	f.startMuster()
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	train.waitsPartlyBound(1, 1, "BindingFailed", "pod train-1", "being retried")
	f.pods("competitor", 1).waits(1, "Unschedulable")
	allow()
	train.runs(2)
}

func TestBindingThatKeepsFailingIsPlannedAgainAndKeepsItsRoomMeanwhile(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("bindTimeout: 200ms"))
	allow := f.refuseBindings("train-1")
	f.startMuster()
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	train.waitsPartlyBound(1, 1, "StartFailed", "pod train-1 could not start on node")
	competitor := f.pods("competitor", 1)
	f.metricReaches(plansDropped, 3)
	competitor.waits(1, "Unschedulable")
	allow()
	train.runs(2)
}

func TestBindingWhoseReplyIsLostCounts(t *testing.T) {
	f := newFixture(t)
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/train-1/binding") {
			apiServer.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "lost", http.StatusBadGateway)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	f.nodes(2, "cpu=1")
	f.gang("train", 2).runs(2)
	f.event("Pod/train-0", "GangStarted", "2 pods")
}

func TestBindingsOfGangsAndOfPlainPodsDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	// This is more than are bound at a time.
	const many, atATime = 66, 64
	type create func(f *fixture, name string, count int) *podSet
	gang := func(f *fixture, name string, count int) *podSet { return f.gang(name, count) }
	plain := func(f *fixture, name string, count int) *podSet { return f.pods(name, count) }
	for name, c := range map[string]struct{ slow, other create }{"a gang's hang": {gang, plain}, "those of plain pods hang": {plain, gang}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			hang, resume := context.WithCancel(f.ctx)
			defer resume()
			var hanging atomic.Int32
			f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.Contains(r.URL.Path, "/slow-") && strings.HasSuffix(r.URL.Path, "/binding") {
					hanging.Add(1)
					<-hang.Done()
				}
				apiServer.ServeHTTP(w, r)
			})
			f.startMuster()
			f.nodes(1, "cpu=99")
			slow := c.slow(f, "slow", many)
			f.until("the bindings hang", func() bool { return hanging.Load() >= atATime })
			c.other(f, "other", 2).runs(2)
			resume()
			slow.runs(many)
		})
	}
}

func TestKilledBetweenTwoBindingsItCompletesThatGangFirst(t *testing.T) {
	f := newFixture(t)
	allow := f.refuseBindings("train-1", "train-2")
	f.coschedulingGroup("train", 3)
	f.startMuster()
	f.nodes(3, "cpu=1")
	// The competitors are older, and would take the room if only age counted.
	lone, competitors := f.pods("lone", 1, schedulingGated), f.gang("competitors", 2, schedulingGated)
	f.syncWithMuster()
	train := f.pods("train", 3, inCoschedulingGroup("train"))
	train.runs(1)

	f.muster.Kill()
	allow()
	for _, pod := range []string{"lone-0", "competitors-0", "competitors-1"} {
		f.update(pod, "", func(pod *v1.Pod) { pod.Spec.SchedulingGates = nil })
	}
	f.startMuster()
	train.runs(3)
	lone.waits(1, "Unschedulable")
	competitors.waits(2, "Unschedulable")
}
