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
	t.Parallel()
	for name, fault := range map[string]cluster.Fault{
		"with 429":              cluster.Refuse(http.StatusTooManyRequests),
		"with 401":              cluster.Refuse(http.StatusUnauthorized),
		"with 500":              cluster.Refuse(http.StatusInternalServerError),
		"after it takes effect": cluster.LoseReply,
	} {
		t.Run(name, func(t *testing.T) {
			f := newStagedGang(t)
			var mu sync.Mutex
			tries := map[string]int{}
			f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				mu.Lock()
				tries[r.Method+r.URL.Path]++
				first := tries[r.Method+r.URL.Path] == 1
				mu.Unlock()
				if first && strings.Contains(r.URL.Path, f.namespace) {
					fault(w, r, apiServer)
				} else {
					apiServer.ServeHTTP(w, r)
				}
			})
			f.preempt(3)
			f.train.waits(3, "Preempting")
			f.removeTerminatingPods()
			f.train.runs(3)
			f.pods("lone", 1, requests("")).runs(1)
			f.event("PodGroup/train", "GangStarted")
			f.metricIs(preemptions, 1)
			f.holdsNothing()
		})
	}
}

func TestPodWhoseBindingMayHaveTakenEffectKeepsItsRoom(t *testing.T) {
	t.Parallel()
	for name, first := range map[string][]podOption{"a plain pod": nil, "a member": {inGang("first", 1)}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.checkGuarantees()
			f.configure(musterProfile("bindTimeout: 1ms"))
			var watches cluster.Watches
			var lost atomic.Bool
			f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/first-0/binding") && !lost.Swap(true) {
					watches.Stall()
					cluster.LoseReply(w, r, apiServer)
				}
				watches.Serve(w, r, apiServer)
			})
			f.nodes(1, "cpu=1")
			f.pods("first", 1, first...)
			f.nextSecond()
			second := f.pods("second", 1)
			f.startMuster()
			f.metricReaches(`scheduler_schedule_attempts_total{profile="muster",result="scheduled"}`, 1)
			watches.Resume()
			second.waits(1, "Unschedulable")
		})
	}
}

func TestWatchesThatBreakLoseNothing(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*cluster.Watches){"dropped": (*cluster.Watches).Drop, "expired": (*cluster.Watches).Expire} {
		t.Run(name, func(t *testing.T) {
			f := newStagedGang(t)
			var watches cluster.Watches
			f.intercept(watches.Serve)
			f.startMuster()
			f.nodes(2, "cpu=1")
			f.pods("ending", 1).runs(1)
			f.pods("moved", 1, runningOn(f.nodes(1, "cpu=1"))).runs(1)
			f.submit().runs(3)
			waiting := f.gang("waiting", 2)
			waiting.waits(2, "Unschedulable")

			// After a relist, a pod that was recreated under the same name looks like an update of the old one.
			watches.Stall()
			f.remove("train-0", "waiting-0", "ending-0", "moved-0")
			f.gang("waiting", 1, inGang("waiting", 2))
			f.pods("moved", 1, requests(""), runningOn("n1"))
			f.until("train-0 has been made again", func() bool { _, pending := f.train.list(); return len(pending) == 1 })
			end(&watches)
			f.train.runs(3)
			waiting.runs(2)
			f.holdsNothing()
		})
	}
}

func TestMemberKeepsItsRoomWhileTheResultOfItsBindingIsUnknown(t *testing.T) {
	f := newFixture(t)
	var refusals atomic.Int32
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "/pods/train-1") && refusals.Add(1) <= 4 {
			cluster.Refuse(http.StatusUnauthorized)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.nodes(2, "cpu=1")
	train := f.gang("train", 2)
	f.nextSecond()
	competitor := f.pods("competitor", 1)
	f.startMuster()
	competitor.waits(1, "Unschedulable")
	train.runs(2)
}

func TestOutageBetweenTwoEvictionsChangesNoVictim(t *testing.T) {
	f := newStagedGang(t)
	var refusals atomic.Int32
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/low-1/status") && refusals.Add(1) <= 7 {
			cluster.Refuse([]int{http.StatusInternalServerError, http.StatusForbidden}[refusals.Load()%2])(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.preempt(2)
	f.evicted(3, "low")
	f.train.runs(3)
	f.metricIs(preemptions, 1)
}

func (f *fixture) restartAPIServer() {
	f.t.Helper()
	f.must(f.RestartAPIServer(f.ctx))
	f.timeout = 2 * time.Minute // Watches back off for up to a minute.
}

func TestRestartOfTheAPIServerLosesNoHold(t *testing.T) {
	plane := privatePlane(t, cluster.Options{Version: version})
	if err := plane.Install(t.Context(), cluster.Coscheduling); err != nil {
		t.Fatal(err)
	}
	for _, stage := range []string{"while victims terminate", "with a reservation"} {
		t.Run(stage, func(t *testing.T) {
			f := newStagedGang(t, plane)
			stages[stage](f)
			competitor := f.pods("competitor", 1)
			f.restartAPIServer()
			f.proceed()
			f.train.runs(3)
			competitor.waits(1, "Unschedulable")
			f.metricIs(victims, float64(f.victims))
		})
	}
}

func TestMemberWhoseEndTheWatchMissedIsNotTakenForRejected(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("repair: {after: 1s}"))
	var watches cluster.Watches
	f.intercept(watches.Serve)
	f.startMuster()
	f.nodes(2, "cpu=1")
	train := f.parallelSet("train", 2)
	train.runs(2)
	bound, _ := train.list()
	f.pods("other", 1, boundTo(bound[1].Spec.NodeName))
	f.metricReaches(`scheduler_event_handling_duration_seconds_count{event="AssignedPodAdd"}`, 3)
	watches.Stall()
	f.kubeletAccepts("train-0")
	f.kubeletAccepts("train-1")
	f.remove("train-1")
	watches.Expire()
	train.waitsPartlyBound(1, 1, "Unschedulable")
	f.waitPastRepairDelay()
	f.terminating(0)
}

// denyBinding installs an admission policy that refuses the binding of a pod, until allow is called.
func (f *fixture) denyBinding(pod string) (allow func()) {
	f.t.Helper()
	f.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}]}
  validations: [{expression: "request.namespace != '%[1]s' || request.name != '%[2]s'", message: binding denied}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, f.namespace, pod)
	allow = func() {
		f.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", f.namespace, "--ignore-not-found")
	}
	f.t.Cleanup(allow)
	f.until("the policy is in force", func() bool {
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: v1.ObjectReference{Name: "n1"}}
		err := f.Client.CoreV1().Pods(f.namespace).Bind(f.ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "binding denied")
	})
	return allow
}

func TestMemberThatAdmissionRefusesKeepsItsRoomAcrossARestartOfTheAPIServer(t *testing.T) {
	f := newStagedGang(t, privatePlane(t, cluster.Options{Version: version, NoControllers: true}))
	allow := f.denyBinding("train-2")
	f.startMuster()
	train := f.gang("train", 3)
	train.waitsPartlyBound(2, 1, "BindingFailed", "pod train-2", "binding denied")
	competitor := f.pods("competitor", 1)
	competitor.waits(1, "Unschedulable")

	f.restartAPIServer()
	allow()
	train.runs(3)
	competitor.waits(1, "Unschedulable")
	f.holdsNothing()
}

func TestMemberWhosePreBindFailsBindsNoSibling(t *testing.T) {
	f := newFixture(t)
	var fixed atomic.Bool
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims/data") && !fixed.Load() {
			cluster.Refuse(http.StatusInternalServerError)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	f.apply(slowVolume)
	f.startMuster()
	f.nodes(1, "cpu=3")
	train := f.pods("train", 2, inGang("train", 3))
	train.add(1, mounting("data"))
	f.metricReaches(plansDropped, 2)
	train.waits(3, "StartFailed", "pod train-2 (PersistentVolumeClaim data) could not start", "PreBind")
	fixed.Store(true)
	train.waits(3, "Preparing")
	f.provision()
	train.runs(3)
}
