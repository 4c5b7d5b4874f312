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

func (f *fixture) inParallel(count int, do func(i int) error) {
	f.t.Helper()
	errs := make([]error, count)
	workqueue.ParallelizeUntil(f.ctx, 16, count, func(i int) { errs[i] = do(i) })
	f.must(cmp.Or(errs...))
}

// incompleteGangs makes gangs that each have one of their two pods.
func (f *fixture) incompleteGangs(count int) {
	f.t.Helper()
	pods := f.Client.CoreV1().Pods(f.namespace)
	f.inParallel(count, func(i int) error {
		t := template("flood", []podOption{inGang(fmt.Sprint("flood", i), 2)})
		t.Name = fmt.Sprint("flood-", i)
		_, err := pods.Create(f.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
		return err
	})
	// One request for all of them would time out.
	f.t.Cleanup(func() {
		f.inParallel(count, func(i int) error { return pods.Delete(f.ctx, fmt.Sprint("flood-", i), metav1.DeleteOptions{}) })
	})
}

func TestFloodOfIncompleteGangsHoldsUpNobodyElse(t *testing.T) {
	const backlog, writers = `workqueue_depth{name="muster_status"}`, 4
	size := *floodSize
	f := newFixture(t, stock.alone(t))
	flood := f.otherNamespace()
	flood.incompleteGangs(size)
	f.nodes(1, "cpu=4")

	// Status writes for the incomplete gangs are blocked until the other namespace's writes are queued too.
	reports := f.gate()
	var asked, told, toldBeforeOthers atomic.Int64
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch path := r.URL.Path; {
		case r.Method == http.MethodGet || strings.HasSuffix(path, "/binding"):
		case strings.Contains(path, flood.namespace):
			asked.Add(1)
			if reports.wait(); strings.Contains(path, "/flood-") {
				told.Add(1)
			}
		case strings.Contains(path, f.namespace):
			toldBeforeOthers.Store(told.Load())
		}
		apiServer.ServeHTTP(w, r)
	})
	reports.close()
	f.startMuster()
	reaches := func(count *atomic.Int64, want int, what string) {
		f.eventually(func() error {
			if n := count.Load(); n < int64(want) {
				return fmt.Errorf("%d %s, want %d", n, what, want)
			}
			return nil
		})
	}
	reaches(&asked, writers, "reports are under way")
	began := time.Now()
	f.gang("healthy", 2).runs(2)
	flood.gang("healthy", 2).runs(2)
	t.Logf("two gangs beside %d incomplete ones were made and bound in %s", size, time.Since(began))
	large := f.gang("large", 2)
	f.metricReaches(backlog, float64(size-writers+3))
	reports.open()

	began = time.Now()
	f.event("Pod/healthy-0", "GangStarted")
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
		f.metric("process_cpu_seconds_total"), f.metric("process_resident_memory_bytes")/(1<<20))
	flood.pods("flood", 0).waits(size, "MembersMissing", "only 1 of 2")
	if n := f.metric("scheduler_schedule_attempts_total"); n > 20 {
		t.Errorf("the scheduling loop ran %v times for 6 pods of complete gangs", n)
	}
}
