package integration

import (
	"net/http"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/test/cluster"
)

// startWithReservation returns a fixture in which a gang has reserved a node on which one pod will run for an hour.
func startWithReservation(t *testing.T, options ...func(*fixture) podOption) (f *fixture, train *podSet) {
	t.Helper()
	f = startReserving(t, "overstay: 1s")
	f.checkGuarantees()
	f.pods("busy", 1, runningOn(f.nodes(1, "cpu=4")), runtime("1h"))
	train = f.pods("train", 0, inGang("train", 4))
	for _, option := range options {
		train.options = append(train.options, option(f))
	}
	train.add(4)
	train.waits(4, "Unschedulable", reserved)
	return f, train
}

func TestBackfillThatOverstaysIsEvicted(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(f *fixture){
		"as it is": func(*fixture) {},
		"after it asks for more": func(f *fixture) {
			f.kubectl("annotate", "pod", "overdue-0", "--overwrite", "muster.dev/expected-runtime=100h")
		},
		"under a false owner": func(f *fixture) {
			f.kubectl("patch", "pod", "overdue-0", `--patch={"metadata":{"ownerReferences":[{"apiVersion":"example.com/v1","kind":"DaemonSet","name":"x","uid":"1","controller":true}]}}`)
		},
		"after it gives itself a week to terminate": func(f *fixture) { f.kubectl("delete", "pod", "overdue-0", "--grace-period=600000", "--wait=false") },
		"behind a budget":        func(f *fixture) { f.disruptionBudget("overdue") },
		"after Muster's restart": func(f *fixture) { f.muster.Kill(); f.startMuster() },
		"after it takes it back": func(f *fixture) { f.kubectl("annotate", "pod", "overdue-0", "muster.dev/expected-runtime-") },
	} {
		t.Run(name, func(t *testing.T) {
			f, train := startWithReservation(t)
			f.pods("overdue", 1, f.checkedAsGang("overdue", 1), runtime("1s"), func(t *v1.PodTemplateSpec) { t.Spec.RestartPolicy = v1.RestartPolicyAlways }).runs(1)
			change(f)
			f.remove("busy-0")
			f.event("Pod/overdue-0", "Preempted", "outstayed", `gang "train"`)
			if grace := *f.terminating(1)[0].DeletionGracePeriodSeconds; grace != 1 {
				t.Errorf("it has %d s to terminate, want 1", grace)
			}
			f.evicted(1, "overdue")
			train.runs(4)
			f.event("Pod/train-0", "EvictingVictims", "1 pod", "overdue-0")
		})
	}
}

func TestBackfillIsEvictedWholeAndForAGangThatNeverPreempts(t *testing.T) {
	f, train := startWithReservation(t, func(f *fixture) podOption { return f.priority("non-preempting", 1000, v1.PreemptNever) })
	tenant := f.otherNamespace()
	elsewhere := f.nodes(1, "cpu=1", tainted)
	overdue := tenant.pods("overdue", 1, inGang("overdue", 2), f.checkedAsGang("overdue", 2), runtime("1s"), label("muster.dev/disruption", "all"))
	overdue.add(1, tolerant, selecting(v1.LabelHostname, elsewhere))
	overdue.runs(2)
	f.remove("busy-0")
	tenant.event("Pod/overdue-0", "Preempted", "in another namespace")
	tenant.evicted(2, "overdue")
	train.runs(4)
}

func TestSiblingThatCannotBeDeletedDoesNotProtectOverdueBackfill(t *testing.T) {
	f, train := startWithReservation(t)
	f.muster.Kill()
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/overdue-1") {
			cluster.Refuse(http.StatusUnprocessableEntity)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	elsewhere := f.nodes(1, "cpu=1", tainted)
	f.startMuster()
	f.metricReaches(reservations, 1)
	overdue := f.pods("overdue", 1, inGang("overdue", 2), f.checkedAsGang("overdue", 2), runtime("1s"), label("muster.dev/disruption", "all"))
	overdue.add(1, tolerant, selecting(v1.LabelHostname, elsewhere))
	overdue.runs(2)
	f.remove("busy-0")
	f.evicted(1, "overdue-0")
	train.runs(4)
}

func TestBackfilledGangCannotEscapeItsDeadline(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(overdue *podSet){
		"by replacing its pods one by one": func(overdue *podSet) {
			for _, pod := range []string{"overdue-0", "overdue-1"} {
				overdue.remove(pod)
				overdue.add(1)
				overdue.runs(2)
			}
		},
		"by replacing them beside a pod that has made none": func(overdue *podSet) {
			overdue.add(1, requests(""), runningOn("n1"))
			overdue.remove("overdue-0", "overdue-1")
			overdue.add(1)
			overdue.runs(2)
		},
		"by taking in a pod of another scheduler": func(overdue *podSet) { overdue.add(1, requests(""), boundTo("n1")) },
	} {
		t.Run(name, func(t *testing.T) {
			f, train := startWithReservation(t)
			overdue := f.gang("overdue", 2, f.checkedAsGang("overdue", 2), runtime("1s"), label("muster.dev/disruption", "all"))
			overdue.runs(2)
			change(overdue)
			f.remove("busy-0")
			f.evicted(2, "overdue")
			train.runs(4)
		})
	}
}

func TestOverstayingIsNoReasonForAnEvictionThatStartsNothing(t *testing.T) {
	f, train := startWithReservation(t)
	late := f.pods("late", 1, runtime("1ms"))
	late.runs(1)
	bound, _ := late.list()
	if _, c := podutil.GetPodCondition(&bound[0].Status, "muster.dev/Backfilled"); c == nil {
		t.Errorf("the pod is not told that it is backfill: %v", bound[0].Status.Conditions)
	}
	f.nextSecond()
	f.nextSecond()
	f.nextSecond()
	planned := f.metric(plans)
	f.nodes(1, "cpu=500m")
	f.metricReaches(plans, planned+1)
	train.waits(4, "Unschedulable", reserved)
	f.metricIs(victims, 0)
}

func TestWorkThatWasNotBackfillMayRunPastItsEstimate(t *testing.T) {
	f := startReserving(t, "overstay: 1ms")
	f.nodes(1, "cpu=2")
	f.pods("early", 1, runtime("1ms")).runs(1)
	f.nextSecond()
	f.gang("train", 2).waits(2, "Unschedulable", reserved)
	f.metricIs(victims, 0)
}
