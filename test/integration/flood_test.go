package integration

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
)

var floodSize = flag.Int("flood", 500, "how many incomplete gangs flood the scheduler")

func (s *story) inParallel(count int, do func(i int) error) {
	s.t.Helper()
	errs := make([]error, count)
	workqueue.ParallelizeUntil(s.ctx, 16, count, func(i int) { errs[i] = do(i) })
	s.must(cmp.Or(errs...))
}

// incompleteGangs makes gangs that each have one of their two pods.
func (s *story) incompleteGangs(count int) {
	s.t.Helper()
	pods := s.Client.CoreV1().Pods(s.namespace)
	s.inParallel(count, func(i int) error {
		t := template("flood", []podOption{inGang(fmt.Sprint("flood", i), 2)})
		t.Name = fmt.Sprint("flood-", i)
		_, err := pods.Create(s.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
		return err
	})
	// One request for all of them would time out.
	s.t.Cleanup(func() {
		s.inParallel(count, func(i int) error { return pods.Delete(s.ctx, fmt.Sprint("flood-", i), metav1.DeleteOptions{}) })
	})
}

func TestFloodOfIncompleteGangsHoldsUpNobodyElse(t *testing.T) {
	const backlog, writers = `workqueue_depth{name="muster_status"}`, 4
	size := *floodSize
	s := prepare(t)
	flood := s.neighbour()
	flood.incompleteGangs(size)
	s.nodes(1, "cpu=4")

	// The API server takes no report on the flood until the others have theirs to come too.
	reports := s.valve()
	var asked, told, toldBeforeOthers atomic.Int64
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch path := r.URL.Path; {
		case r.Method == http.MethodGet || strings.HasSuffix(path, "/binding"):
		case strings.Contains(path, flood.namespace):
			asked.Add(1)
			if reports.pass(); strings.Contains(path, "/flood-") {
				told.Add(1)
			}
		case strings.Contains(path, s.namespace):
			toldBeforeOthers.Store(told.Load())
		}
		apiServer.ServeHTTP(w, r)
	})
	reports.pause()
	s.startMuster()
	reaches := func(count *atomic.Int64, want int, what string) {
		s.eventually(func() error {
			if n := count.Load(); n < int64(want) {
				return fmt.Errorf("%d %s, want %d", n, what, want)
			}
			return nil
		})
	}
	reaches(&asked, writers, "reports are under way")
	began := time.Now()
	s.gang("healthy", 2).runs(2)
	flood.gang("healthy", 2).runs(2)
	t.Logf("two gangs beside %d incomplete ones were made and bound in %s", size, time.Since(began))
	large := s.gang("large", 2)
	s.metricReaches(backlog, float64(size-writers+3))
	reports.resume()

	began = time.Now()
	s.event("Pod/healthy-0", "GangStarted")
	large.waits(2, "Unschedulable")
	t.Logf("the other namespace had its reports after %s, and after those of %d incomplete gangs", time.Since(began), toldBeforeOthers.Load())
	if n := toldBeforeOthers.Load(); n > int64(size/2) {
		t.Errorf("%d of %d incomplete gangs were reported on before the other namespace", n, size)
	}

	for want := 0; want < size; {
		want = min(want+500, size)
		reaches(&told, want, "incomplete gangs have been told why they wait")
	}
	t.Logf("all were told after %s; Muster has used %.1fs of CPU, and holds %.0f MiB", time.Since(began),
		s.metric("process_cpu_seconds_total"), s.metric("process_resident_memory_bytes")/(1<<20))
	flood.pods("flood", 0).waits(size, "MembersMissing", "only 1 of 2")
	if n := s.metric("scheduler_schedule_attempts_total"); n > 20 {
		t.Errorf("the scheduling loop ran %v times for 6 pods of complete gangs", n)
	}
}
