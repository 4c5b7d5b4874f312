package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkOrder measures the scheduler's CPU time for each gang that ends, while 2,000 gangs of 20 namespaces wait for its room.
func BenchmarkOrder(b *testing.B) {
	const teams, gangs, ends = 20, 2000, 20
	f := newFixture(b)
	f.nodes(10, "gpu=8")
	namespaces := make([]string, teams)
	for i := range namespaces {
		namespaces[i] = f.otherNamespace().namespace
	}
	f.inParallel(gangs, func(i int) error {
		t := template("gang", []podOption{requests("gpu=8"), inGang(fmt.Sprint("gang-", i), 1)})
		t.Name = fmt.Sprint("gang-", i)
		_, err := f.Client.CoreV1().Pods(namespaces[i%teams]).Create(f.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
		return err
	})
	// Each end has every waiting gang planned again.
	allPlanned := func(since float64) {
		f.metricReaches("muster_plan_duration_seconds_count", since+gangs-4*ends)
	}
	for _, fairShare := range []string{"Disabled", "Enabled"} {
		f.configure(musterProfile("queue: {fairShare: " + fairShare + "}"))
		f.startMuster("-v=0")
		allPlanned(0)
		before := f.metric("process_cpu_seconds_total")
		for range ends {
			plans := f.metric("muster_plan_duration_seconds_count")
			bound, err := f.Client.CoreV1().Pods("").List(f.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=n1"})
			f.must(err)
			f.must(f.Client.CoreV1().Pods(bound.Items[0].Namespace).Delete(f.ctx, bound.Items[0].Name, *metav1.NewDeleteOptions(0)))
			allPlanned(plans)
		}
		b.ReportMetric((f.metric("process_cpu_seconds_total")-before)/ends, "cpu-s/end-"+fairShare)
		f.muster.Kill()
	}
}
