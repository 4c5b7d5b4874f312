package integration

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

func TestEveryRequestMayFailOnce(t *testing.T) {
	for name, fault := range map[string]cluster.Fault{
		"with 429":        cluster.Refuse(http.StatusTooManyRequests),
		"with 401":        cluster.Refuse(http.StatusUnauthorized),
		"with 500":        cluster.Refuse(http.StatusInternalServerError),
		"after it is met": cluster.LoseReply,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			var mu sync.Mutex
			tries := map[string]int{}
			s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				mu.Lock()
				tries[r.Method+r.URL.Path]++
				first := tries[r.Method+r.URL.Path] == 1
				mu.Unlock()
				if first && strings.Contains(r.URL.Path, s.namespace) {
					fault(w, r, apiServer)
				} else {
					apiServer.ServeHTTP(w, r)
				}
			})
			s.preempt(3)
			s.train.waits(3, "Preempting")
			s.playKubelets()
			s.train.runs(3)
			s.pods("lone", 1, asks("")).runs(1)
			s.event("PodGroup/train", "GangStarted")
			s.metricIs(preemptions, 1)
			s.holdsNothing()
		})
	}
}

func TestPodWhoseBindingMayHaveTakenEffectKeepsItsRoom(t *testing.T) {
	for name, first := range map[string][]podOption{"a plain pod": nil, "a member": {inGang("first", 1)}} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.watchPromises()
			s.configure(musterProfile("bindTimeout: 1ms"))
			var watches cluster.Watches
			var lost atomic.Bool
			s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/first-0/binding") && !lost.Swap(true) {
					watches.Stall()
					cluster.LoseReply(w, r, apiServer)
				}
				watches.Serve(w, r, apiServer)
			})
			s.nodes(1, "cpu=1")
			s.pods("first", 1, first...)
			s.nextSecond()
			second := s.pods("second", 1)
			s.startMuster()
			s.metricReaches(`scheduler_schedule_attempts_total{profile="muster",result="scheduled"}`, 1)
			watches.Resume()
			second.waits(1, "Unschedulable")
		})
	}
}

func TestWatchesThatBreakLoseNothing(t *testing.T) {
	for name, end := range map[string]func(*cluster.Watches){"dropped": (*cluster.Watches).Drop, "expired": (*cluster.Watches).Expire} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			var watches cluster.Watches
			s.intercept(watches.Serve)
			s.startMuster()
			s.nodes(2, "cpu=1")
			s.pods("ending", 1).runs(1)
			s.pods("moved", 1, runningOn(s.nodes(1, "cpu=1"))).runs(1)
			s.submit().runs(3)
			waiting := s.gang("waiting", 2)
			waiting.waits(2, "Unschedulable")

			// A list shows a pod that was made again under its name as the old one, changed.
			watches.Stall()
			s.remove("train-0", "waiting-0", "ending-0", "moved-0")
			s.gang("waiting", 1, inGang("waiting", 2))
			s.pods("moved", 1, asks(""), runningOn("n1"))
			s.until("train-0 has been made again", func() bool { _, pending := s.train.census(); return len(pending) == 1 })
			end(&watches)
			s.train.runs(3)
			waiting.runs(2)
			s.holdsNothing()
		})
	}
}

func TestMemberKeepsItsRoomWhileNobodyCanSayWhatBecameOfIt(t *testing.T) {
	s := prepare(t)
	var refusals atomic.Int32
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "/pods/train-1") && refusals.Add(1) <= 4 {
			cluster.Refuse(http.StatusUnauthorized)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	s.nodes(2, "cpu=1")
	train := s.gang("train", 2)
	s.nextSecond()
	rival := s.pods("rival", 1)
	s.startMuster()
	rival.waits(1, "Unschedulable")
	train.runs(2)
}

func TestOutageBetweenTwoEvictionsChangesNoVictim(t *testing.T) {
	s := newScene(t)
	var refusals atomic.Int32
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/lesser-1/status") && refusals.Add(1) <= 7 {
			cluster.Refuse([]int{http.StatusInternalServerError, http.StatusForbidden}[refusals.Load()%2])(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	s.preempt(2)
	s.evicted(3, "lesser")
	s.train.runs(3)
	s.metricIs(preemptions, 1)
}

func (s *story) restartAPIServer() {
	s.t.Helper()
	s.must(s.RestartAPIServer(s.ctx))
	s.patience = 2 * time.Minute // Watches back off for up to one.
}

func TestRestartOfTheAPIServerLosesNoHold(t *testing.T) {
	plane := private(t, cluster.Options{Version: version})
	if err := plane.Install(t.Context(), cluster.Coscheduling); err != nil {
		t.Fatal(err)
	}
	for _, stage := range []string{"while victims terminate", "with a reservation"} {
		t.Run(stage, func(t *testing.T) {
			s := newScene(t, plane)
			stages[stage](s)
			rival := s.pods("rival", 1)
			s.restartAPIServer()
			s.proceed()
			s.train.runs(3)
			rival.waits(1, "Unschedulable")
			s.metricIs(victims, float64(s.victims))
		})
	}
}

func TestMemberWhoseEndTheWatchMissedIsNotTakenForRejected(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("repair: {after: 1s}"))
	var watches cluster.Watches
	s.intercept(watches.Serve)
	s.startMuster()
	s.nodes(2, "cpu=1")
	train := s.parallelSet("train", 2)
	train.runs(2)
	s.metricReaches(`scheduler_event_handling_duration_seconds_count{event="AssignedPodAdd"}`, 2)
	watches.Stall()
	s.accept("train-0")
	s.accept("train-1")
	bound, _ := train.census()
	s.pods("other", 1, boundTo(bound[1].Spec.NodeName))
	s.remove("train-1")
	watches.Expire()
	train.waitsBeside(1, 1, "Unschedulable")
	s.repairIsOverdue()
	s.terminating(0)
}

// denyBinding has real admission refuse the binding of a pod, until relent is called.
func (s *story) denyBinding(pod string) (relent func()) {
	s.t.Helper()
	s.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}]}
  validations: [{expression: "request.namespace != '%[1]s' || request.name != '%[2]s'", message: not today}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, s.namespace, pod)
	relent = func() {
		s.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", s.namespace, "--ignore-not-found")
	}
	s.t.Cleanup(relent)
	s.until("the policy is in force", func() bool {
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: v1.ObjectReference{Name: "n1"}}
		err := s.Client.CoreV1().Pods(s.namespace).Bind(s.ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "not today")
	})
	return relent
}

func TestMemberThatAdmissionRefusesKeepsItsRoomAcrossARestartOfTheAPIServer(t *testing.T) {
	s := newScene(t, private(t, cluster.Options{Version: version, NoControllers: true}))
	relent := s.denyBinding("train-2")
	s.startMuster()
	train := s.gang("train", 3)
	train.waitsBeside(2, 1, "BindingFailed", "pod train-2", "not today")
	rival := s.pods("rival", 1)
	rival.waits(1, "Unschedulable")

	s.restartAPIServer()
	relent()
	train.runs(3)
	rival.waits(1, "Unschedulable")
	s.holdsNothing()
}

func TestGangOfWhichNoMemberCanBeBoundGivesItsRoomBack(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("bindTimeout: 500ms"))
	s.refuseBindings("train-0", "train-1")
	s.startMuster()
	s.nodes(2, "cpu=1")
	s.gang("train", 2).waits(2, "StartFailed")
	s.gang("next", 2).runs(2)
}

func TestMemberWhosePreBindFailsBindsNoSibling(t *testing.T) {
	s := prepare(t)
	var mended atomic.Bool
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims/data") && !mended.Load() {
			cluster.Refuse(http.StatusInternalServerError)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	s.apply(slowVolume)
	s.startMuster()
	s.nodes(1, "cpu=3")
	train := s.pods("train", 2, inGang("train", 3))
	train.add(1, mounting("data"))
	s.metricReaches(plansDropped, 2)
	train.waits(3, "StartFailed", "pod train-2 (PersistentVolumeClaim data) could not start", "PreBind")
	mended.Store(true)
	train.waits(3, "Preparing")
	s.provision()
	train.runs(3)
}
