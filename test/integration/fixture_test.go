package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/promise"
)

// waitTimeout bounds each wait. It is far below the five minutes after which the queue retries any pod,
// so a missed wake-up fails the test.
const waitTimeout = 30 * time.Second

// fixture is what one test works with: a control plane, a namespace, nodes and a Muster process.
type fixture struct {
	t   testing.TB
	ctx context.Context
	*controlPlane
	namespace string
	muster    *cluster.Process
	checker   *promise.Checker
	// binary, if set, runs in the place of Muster's own.
	binary    string
	flags     []string
	nodeCount int
	// timeout bounds each wait.
	timeout time.Duration
}

// startFixture is newFixture with Muster running.
func startFixture(t testing.TB, on ...planeSource) *fixture {
	t.Helper()
	f := newFixture(t, on...)
	f.startMuster()
	return f
}

// newFixture returns a fixture without nodes or Muster, on a stock control plane unless another is given.
// Taking one from a pool makes the test parallel.
func newFixture(t testing.TB, on ...planeSource) *fixture {
	t.Helper()
	// Clean-up needs the context after the test's own has ended.
	f := &fixture{t: t, ctx: context.WithoutCancel(t.Context()), controlPlane: append(on, stock)[0].acquire(t), flags: []string{"--leader-elect=false", "-v=3"}, timeout: waitTimeout}
	namespace, err := f.Client.CoreV1().Namespaces().Create(f.ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	f.must(err)
	f.namespace = namespace.Name
	t.Cleanup(f.clear)
	return f
}

// otherNamespace returns a fixture in a new namespace of the same control plane, which this one's Muster serves too.
func (f *fixture) otherNamespace() *fixture { return newFixture(f.t, f.controlPlane) }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) startMuster(flags ...string) *cluster.Process {
	f.t.Helper()
	start := f.StartMuster
	if f.binary != "" {
		start = func(ctx context.Context, flags ...string) (*cluster.Process, error) {
			return f.StartAsMuster(ctx, f.binary, flags...)
		}
	}
	muster, err := start(f.ctx, append(f.flags, flags...)...)
	f.must(err)
	f.muster = muster
	f.t.Cleanup(func() {
		muster.Kill()
		for _, alarm := range f.Alarms(muster) {
			f.t.Errorf("Muster logged: %s", alarm)
		}
		if f.t.Failed() {
			lines := strings.Split(muster.Log(), "\n")
			f.t.Logf("Muster's log ends:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return muster
}

// configure makes Muster start with a KubeSchedulerConfiguration of the given body.
func (f *fixture) configure(body string) {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "config.yaml")
	f.must(os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	f.flags = append(f.flags, "--config="+path)
}

// musterProfile is a configuration's one profile, with the given MusterArgs.
func musterProfile(args string) string {
	return fmt.Sprintf("profiles:\n- plugins: {multiPoint: {enabled: [{name: Muster}]}}\n  pluginConfig: [{name: Muster, args: {%s}}]\n", args)
}

// intercept makes Muster start behind a proxy, whose handler may pass a request on to the API server.
func (f *fixture) intercept(handle cluster.Fault) {
	f.t.Helper()
	proxy, err := f.StartProxy(f.ctx, handle)
	f.must(err)
	f.t.Cleanup(proxy.Stop)
	f.flags = append(f.flags, "--kubeconfig="+proxy.Kubeconfig)
}

// kubectl runs in the test's namespace.
func (f *fixture) kubectl(args ...string) string {
	f.t.Helper()
	output, err := f.Kubectl(f.ctx, "", append([]string{"--namespace", f.namespace}, args...)...)
	f.must(err)
	return output
}

// syncWithMuster returns once Muster has seen every pod that exists now, and at least a second has
// passed. It creates an incomplete gang, which Muster reports after a second without new members.
func (f *fixture) syncWithMuster() {
	f.t.Helper()
	f.pods("marker", 1, inGang("marker", 2)).waits(1, "MembersMissing")
}

// eventually waits until check returns nil. It polls less often as time passes,
// so that tests which wait leave the CPU to the others.
func (f *fixture) eventually(check func() error) {
	f.t.Helper()
	for began := time.Now(); ; {
		waited := time.Since(began)
		err := check()
		if err == nil {
			return
		}
		if waited > f.timeout {
			f.t.Fatal(err)
		}
		time.Sleep(min(10*time.Millisecond+waited/4, 100*time.Millisecond))
	}
}

// event waits for an Event about "Kind/name" with a reason and all the phrases.
func (f *fixture) event(about, reason string, phrases ...string) {
	f.t.Helper()
	f.eventually(func() error {
		notes := f.notes(about, reason)
		for _, note := range notes {
			if contains(note, phrases) {
				return nil
			}
		}
		return fmt.Errorf("no %s Event about %s says %q; there are %q", reason, about, phrases, notes)
	})
}

func (f *fixture) notes(about, reason string) []string {
	f.t.Helper()
	events, err := f.Client.EventsV1().Events(f.namespace).List(f.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	f.must(err)
	var notes []string
	for _, e := range events.Items {
		if e.Regarding.Kind+"/"+e.Regarding.Name == about {
			notes = append(notes, e.Note)
		}
	}
	return notes
}

func contains(text string, phrases []string) bool {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return false
		}
	}
	return true
}

// metric sums Muster's samples that match a selector such as name{label="value"}, whatever other labels they have.
func (f *fixture) metric(selector string) float64 {
	f.t.Helper()
	sum, err := f.muster.Metric(f.ctx, selector)
	f.must(err)
	return sum
}

func (f *fixture) metricReaches(selector string, want float64) {
	f.t.Helper()
	f.eventually(func() error {
		if got := f.metric(selector); got < want {
			return fmt.Errorf("%s is %v, want at least %v", selector, got, want)
		}
		return nil
	})
}

// clear leaves nothing that the next test's scheduler could see. Deleting the namespace would be slow.
func (f *fixture) clear() {
	all, now := metav1.ListOptions{}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	pods := f.Client.CoreV1().Pods(f.namespace)
	f.must(f.Client.BatchV1().Jobs(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().StatefulSets(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().Deployments(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().DaemonSets(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().ReplicaSets(f.namespace).DeleteCollection(f.ctx, now, all))
	f.eventually(func() error {
		f.must(pods.DeleteCollection(f.ctx, now, all))
		left, err := pods.List(f.ctx, all)
		f.must(err)
		for _, pod := range left.Items {
			_, _ = pods.Patch(f.ctx, pod.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			err = fmt.Errorf("pod %s is left", pod.Name)
		}
		return err
	})
	f.must(f.Client.CoreV1().Nodes().DeleteCollection(f.ctx, now, all))
	f.must(f.Client.CoreV1().PersistentVolumeClaims(f.namespace).DeleteCollection(f.ctx, now, all))
	f.eventually(func() error {
		claims := f.Client.ResourceV1().ResourceClaims(f.namespace)
		f.must(claims.DeleteCollection(f.ctx, now, all))
		left, err := claims.List(f.ctx, all)
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("ResourceClaim %s is left", left.Items[0].Name)
		}
		return err
	})
}
