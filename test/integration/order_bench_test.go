package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkWaiting measures the scheduler's CPU time for each pod that ends, while 2,000 pods of 20 namespaces wait for its
// room: as gangs of their own, or as surplus members. The nodes are in racks, and estimates are published.
func BenchmarkWaiting(b *testing.B) {
	const teams, pods, nodes, ends = 20, 2000, 100, 20
	for _, waiters := range []string{"gangs", "surplus"} {
		for _, fairShare := range []string{"Disabled", "Enabled"} {
			b.Run(waiters+"/fairShare="+fairShare, func(b *testing.B) {
				f := newFixture(b)
				f.timeout = 3 * time.Minute
				for rack := range nodes / 20 {
					f.nodes(20, "gpu=8", nodeLabel("rack", fmt.Sprint(rack)))
				}
				namespaces := make([]string, teams)
				for i := range namespaces {
					namespaces[i] = f.otherNamespace().namespace
				}
				f.inParallel(pods, func(i int) error {
					member := inGang(fmt.Sprint("gang-", i), 1)
					if waiters == "surplus" {
						member = inGang("elastic", 2)
					}
					t := template("waiter", []podOption{requests("gpu=8"), member, runtime("1h")})
					t.Name = fmt.Sprint("pod-", i)
					_, err := f.Client.CoreV1().Pods(namespaces[i%teams]).Create(f.ctx, &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}, metav1.CreateOptions{})
					return err
				})
				f.configure(musterProfile("topology: {levels: [rack]}, queue: {fairShare: " + fairShare + "}"))
				f.startMuster("-v=0")
				f.awaitPods("", func(all []v1.Pod) bool { return !slices.Contains(conditions(all), "") })

				before := f.metric("process_cpu_seconds_total")
				for node := range ends {
					onNode := fmt.Sprint("spec.nodeName=n", node+1)
					ending := f.awaitPods(onNode, func(bound []v1.Pod) bool { return len(bound) == 1 })[0]
					f.must(f.Client.CoreV1().Pods(ending.Namespace).Delete(f.ctx, ending.Name, *metav1.NewDeleteOptions(0)))
					f.awaitPods(onNode, func(bound []v1.Pod) bool { return len(bound) == 1 })
				}
				b.ReportMetric(1000*(f.metric("process_cpu_seconds_total")-before)/ends, "cpu-ms/end")
			})
		}
	}
}

// awaitPods returns the pods of all namespaces that a field selector matches, once they pass a test.
func (f *fixture) awaitPods(selector string, test func([]v1.Pod) bool) (pods []v1.Pod) {
	f.t.Helper()
	f.eventually(func() error {
		list, err := f.Client.CoreV1().Pods("").List(f.ctx, metav1.ListOptions{FieldSelector: selector})
		f.must(err)
		pods = list.Items
		return errorUnless(test(pods), "the %d pods that match %q are not as wanted", len(pods), selector)
	})
	return pods
}
