package integration

import (
	"net/http"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/test/cluster"
)

// backfilled returns a story in which a gang has reserved a node on which one pod will run for an hour.
func backfilled(t *testing.T, options ...func(*story) podOption) (s *story, train *crew) {
	t.Helper()
	s = reserving(t, "overstay: 1s")
	s.watchPromises()
	s.pods("busy", 1, runningOn(s.nodes(1, "cpu=4")), runtime("1h"))
	train = s.pods("train", 0, inGang("train", 4))
	for _, option := range options {
		train.options = append(train.options, option(s))
	}
	train.add(4)
	train.waits(4, "Unschedulable", reserved)
	return s, train
}

func TestBackfillThatOverstaysIsEvicted(t *testing.T) {
	for name, trick := range map[string]func(s *story){
		"as it is": func(*story) {},
		"after it asks for more": func(s *story) {
			s.kubectl("annotate", "pod", "liar-0", "--overwrite", "muster.dev/expected-runtime=100h")
		},
		"under a false owner": func(s *story) {
			s.kubectl("patch", "pod", "liar-0", `--patch={"metadata":{"ownerReferences":[{"apiVersion":"example.com/v1","kind":"DaemonSet","name":"x","uid":"1","controller":true}]}}`)
		},
		"after it gives itself a week to terminate": func(s *story) { s.kubectl("delete", "pod", "liar-0", "--grace-period=600000", "--wait=false") },
		"behind a budget":        func(s *story) { s.budget("liar") },
		"after Muster's restart": func(s *story) { s.muster.Kill(); s.startMuster() },
		"after it takes it back": func(s *story) { s.kubectl("annotate", "pod", "liar-0", "muster.dev/expected-runtime-") },
	} {
		t.Run(name, func(t *testing.T) {
			s, train := backfilled(t)
			s.pods("liar", 1, s.promised("liar", 1), runtime("1s"), func(t *v1.PodTemplateSpec) { t.Spec.RestartPolicy = v1.RestartPolicyAlways }).runs(1)
			trick(s)
			s.remove("busy-0")
			s.event("Pod/liar-0", "Preempted", "outstayed", `gang "train"`)
			if grace := *s.terminating(1)[0].DeletionGracePeriodSeconds; grace != 1 {
				t.Errorf("it has %d s to terminate, want 1", grace)
			}
			s.evicted(1, "liar")
			train.runs(4)
			s.event("Pod/train-0", "EvictingVictims", "1 pod", "liar-0")
		})
	}
}

func TestBackfillIsEvictedWholeAndForAGangThatNeverPreempts(t *testing.T) {
	s, train := backfilled(t, func(s *story) podOption { return s.priority("polite", 1000, v1.PreemptNever) })
	tenant := s.neighbour()
	elsewhere := s.nodes(1, "cpu=1", tainted)
	liars := tenant.pods("liar", 1, inGang("liar", 2), s.promised("liar", 2), runtime("1s"), label("muster.dev/disruption", "all"))
	liars.add(1, tolerant, selecting(v1.LabelHostname, elsewhere))
	liars.runs(2)
	s.remove("busy-0")
	tenant.event("Pod/liar-0", "Preempted", "in another namespace")
	tenant.evicted(2, "liar")
	train.runs(4)
}

func TestSiblingThatCannotBeDeletedDoesNotSaveAnOverstayer(t *testing.T) {
	s, train := backfilled(t)
	s.muster.Kill()
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/liar-1") {
			cluster.Refuse(http.StatusUnprocessableEntity)(w, r, apiServer)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	elsewhere := s.nodes(1, "cpu=1", tainted)
	s.startMuster()
	s.metricReaches(reservations, 1)
	liars := s.pods("liar", 1, inGang("liar", 2), s.promised("liar", 2), runtime("1s"), label("muster.dev/disruption", "all"))
	liars.add(1, tolerant, selecting(v1.LabelHostname, elsewhere))
	liars.runs(2)
	s.remove("busy-0")
	s.evicted(1, "liar-0")
	train.runs(4)
}

func TestGangCannotShedItsPromise(t *testing.T) {
	for name, trick := range map[string]func(liars *crew){
		"by replacing its pods one by one": func(liars *crew) {
			for _, pod := range []string{"liar-0", "liar-1"} {
				liars.remove(pod)
				liars.add(1)
				liars.runs(2)
			}
		},
		"by replacing them beside a pod that has made none": func(liars *crew) {
			liars.add(1, asks(""), runningOn("n1"))
			liars.remove("liar-0", "liar-1")
			liars.add(1)
			liars.runs(2)
		},
		"by taking in a pod of another scheduler": func(liars *crew) { liars.add(1, asks(""), boundTo("n1")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, train := backfilled(t)
			liars := s.gang("liar", 2, s.promised("liar", 2), runtime("1s"), label("muster.dev/disruption", "all"))
			liars.runs(2)
			trick(liars)
			s.remove("busy-0")
			s.evicted(2, "liar")
			train.runs(4)
		})
	}
}

func TestOverstayingIsNoReasonForAnEvictionThatStartsNothing(t *testing.T) {
	s, train := backfilled(t)
	late := s.pods("late", 1, runtime("1ms"))
	late.runs(1)
	bound, _ := late.census()
	if _, c := podutil.GetPodCondition(&bound[0].Status, "muster.dev/Backfilled"); c == nil {
		t.Errorf("the pod is not told that it is backfill: %v", bound[0].Status.Conditions)
	}
	s.nextSecond()
	s.nextSecond()
	s.nextSecond()
	planned := s.metric(plans)
	s.nodes(1, "cpu=500m")
	s.metricReaches(plans, planned+1)
	train.waits(4, "Unschedulable", reserved)
	s.metricIs(victims, 0)
}

func TestWorkThatWasNotBackfillMayRunPastItsEstimate(t *testing.T) {
	s := reserving(t, "overstay: 1ms")
	s.nodes(1, "cpu=2")
	s.pods("early", 1, runtime("1ms")).runs(1)
	s.nextSecond()
	s.gang("train", 2).waits(2, "Unschedulable", reserved)
	s.metricIs(victims, 0)
}
