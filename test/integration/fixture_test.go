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
	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/promise"
)

<<<<<<< Updated upstream
// patience is far below the five minutes after which the queue retries any pod,
// so a missed wake-up fails its story.
const patience = 30 * time.Second

type story struct {
=======
// waitTimeout bounds each wait. It is far below the five minutes after which the queue retries any pod,
// so a missed wake-up fails the test.
const waitTimeout = 30 * time.Second

// fixture is what one test works with: a control plane, a namespace, nodes and a Muster process.
type fixture struct {
>>>>>>> Stashed changes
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
<<<<<<< Updated upstream
	// patience bounds each wait.
	patience time.Duration
}

// begin starts a story with Muster running, on the stock control plane unless told otherwise.
func begin(t testing.TB, on ...*controlPlane) *story {
	t.Helper()
	s := prepare(t, on...)
	s.startMuster()
	return s
}

// prepare starts a story without Muster.
func prepare(t testing.TB, on ...*controlPlane) *story {
	t.Helper()
	// Clean-up needs the context after the test's own has ended.
	s := &story{t: t, ctx: context.WithoutCancel(t.Context()), controlPlane: append(on, stock)[0], flags: []string{"--leader-elect=false", "-v=3"}, patience: patience}
	s.must(s.start(s.ctx))
	namespace, err := s.Client.CoreV1().Namespaces().Create(s.ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "story-"}}, metav1.CreateOptions{})
	s.must(err)
	s.namespace = namespace.Name
	t.Cleanup(s.clear)
	return s
}

// neighbour returns a story in another namespace, which shares this one's nodes and Muster.
func (s *story) neighbour() *story { return prepare(s.t, s.controlPlane) }

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) startMuster(flags ...string) *cluster.Process {
	s.t.Helper()
	start := s.StartMuster
	if s.binary != "" {
		start = func(ctx context.Context, flags ...string) (*cluster.Process, error) {
			return s.StartAsMuster(ctx, s.binary, flags...)
		}
	}
	muster, err := start(s.ctx, append(s.flags, flags...)...)
	s.must(err)
	s.muster = muster
	s.t.Cleanup(func() {
		muster.Kill()
		for _, alarm := range s.Alarms(muster) {
			s.t.Errorf("Muster logged: %s", alarm)
		}
		if s.t.Failed() {
			lines := strings.Split(muster.Log(), "\n")
			s.t.Logf("Muster's log ends:\n%s", strings.Join(lines[max(0, len(lines)-40):], "\n"))
=======
	// timeout bounds each wait.
	timeout time.Duration
}

// startFixture is newFixture with Muster running.
func startFixture(t testing.TB, on ...*controlPlane) *fixture {
	t.Helper()
	f := newFixture(t, on...)
	f.startMuster()
	return f
}

// newFixture returns a fixture without nodes or Muster, on the stock control plane unless another is given.
func newFixture(t testing.TB, on ...*controlPlane) *fixture {
	t.Helper()
	// Clean-up needs the context after the test's own has ended.
	f := &fixture{t: t, ctx: context.WithoutCancel(t.Context()), controlPlane: append(on, stock)[0], flags: []string{"--leader-elect=false", "-v=3"}, timeout: waitTimeout}
	f.must(f.start(f.ctx))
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
>>>>>>> Stashed changes
		}
	})
	return muster
}

// configure makes Muster start with a KubeSchedulerConfiguration of the given body.
<<<<<<< Updated upstream
func (s *story) configure(body string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "config.yaml")
	s.must(os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	s.flags = append(s.flags, "--config="+path)
=======
func (f *fixture) configure(body string) {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "config.yaml")
	f.must(os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	f.flags = append(f.flags, "--config="+path)
>>>>>>> Stashed changes
}

// musterProfile is a configuration's one profile, with the given MusterArgs.
func musterProfile(args string) string {
	return fmt.Sprintf("profiles:\n- plugins: {multiPoint: {enabled: [{name: Muster}]}}\n  pluginConfig: [{name: Muster, args: {%s}}]\n", args)
}

// intercept makes Muster start behind a proxy, whose handler may pass a request on to the API server.
<<<<<<< Updated upstream
func (s *story) intercept(handle cluster.Fault) {
	s.t.Helper()
	proxy, err := s.StartProxy(s.ctx, handle)
	s.must(err)
	s.t.Cleanup(proxy.Stop)
	s.flags = append(s.flags, "--kubeconfig="+proxy.Kubeconfig)
}

// kubectl runs in the story's namespace.
func (s *story) kubectl(args ...string) string {
	s.t.Helper()
	output, err := s.Kubectl(s.ctx, "", append([]string{"--namespace", s.namespace}, args...)...)
	s.must(err)
	return output
}

// apply creates the objects of a manifest. Those outside the namespace are deleted when the story ends.
func (s *story) apply(manifest string, args ...any) {
	s.t.Helper()
	manifest = fmt.Sprintf(manifest, args...)
	output, err := s.Kubectl(s.ctx, manifest, "--namespace", s.namespace, "apply", "--output=name", "--filename=-")
	s.must(err)
	for name := range strings.FieldsSeq(output) {
		switch kind, _, _ := strings.Cut(strings.Split(name, "/")[0], "."); kind {
		case "priorityclass", "storageclass", "persistentvolume", "deviceclass", "resourceslice":
			s.t.Cleanup(func() {
				_, _ = s.Kubectl(s.ctx, "", "patch", name, "--type=merge", `--patch={"metadata":{"finalizers":null}}`) // It may have been applied twice.
				s.kubectl("delete", name, "--wait=false", "--ignore-not-found")
=======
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

// apply creates the objects of a manifest. Those outside the namespace are deleted when the test ends.
func (f *fixture) apply(manifest string, args ...any) {
	f.t.Helper()
	manifest = fmt.Sprintf(manifest, args...)
	output, err := f.Kubectl(f.ctx, manifest, "--namespace", f.namespace, "apply", "--output=name", "--filename=-")
	f.must(err)
	for name := range strings.FieldsSeq(output) {
		switch kind, _, _ := strings.Cut(strings.Split(name, "/")[0], "."); kind {
		case "priorityclass", "storageclass", "persistentvolume", "deviceclass", "resourceslice":
			f.t.Cleanup(func() {
				_, _ = f.Kubectl(f.ctx, "", "patch", name, "--type=merge", `--patch={"metadata":{"finalizers":null}}`) // It may have been applied twice.
				f.kubectl("delete", name, "--wait=false", "--ignore-not-found")
>>>>>>> Stashed changes
			})
		}
	}
}

<<<<<<< Updated upstream
// eventually waits until check has no complaint.
func (s *story) eventually(check func() error) {
	s.t.Helper()
	var complaint error
	if wait.PollUntilContextTimeout(s.ctx, 20*time.Millisecond, s.patience, true, func(context.Context) (bool, error) {
		complaint = check()
		return complaint == nil, nil
	}) != nil {
		s.t.Fatal(complaint)
=======
// syncWithMuster returns once Muster has seen every pod that exists now, and at least a second has
// passed. It creates an incomplete gang, which Muster reports after a second without new members.
func (f *fixture) syncWithMuster() {
	f.t.Helper()
	f.pods("marker", 1, inGang("marker", 2)).waits(1, "MembersMissing")
}

// eventually waits until check returns nil.
func (f *fixture) eventually(check func() error) {
	f.t.Helper()
	var problem error
	if wait.PollUntilContextTimeout(f.ctx, 20*time.Millisecond, f.timeout, true, func(context.Context) (bool, error) {
		problem = check()
		return problem == nil, nil
	}) != nil {
		f.t.Fatal(problem)
>>>>>>> Stashed changes
	}
}

// event waits for an Event about "Kind/name" with a reason and all the phrases.
<<<<<<< Updated upstream
func (s *story) event(about, reason string, phrases ...string) {
	s.t.Helper()
	s.eventually(func() error {
		notes := s.notes(about, reason)
=======
func (f *fixture) event(about, reason string, phrases ...string) {
	f.t.Helper()
	f.eventually(func() error {
		notes := f.notes(about, reason)
>>>>>>> Stashed changes
		for _, note := range notes {
			if contains(note, phrases) {
				return nil
			}
		}
		return fmt.Errorf("no %s Event about %s says %q; there are %q", reason, about, phrases, notes)
	})
}

<<<<<<< Updated upstream
func (s *story) notes(about, reason string) []string {
	s.t.Helper()
	events, err := s.Client.EventsV1().Events(s.namespace).List(s.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	s.must(err)
=======
func (f *fixture) notes(about, reason string) []string {
	f.t.Helper()
	events, err := f.Client.EventsV1().Events(f.namespace).List(f.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	f.must(err)
>>>>>>> Stashed changes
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

<<<<<<< Updated upstream
// metric sums the samples of Muster's whose line starts with the prefix.
func (s *story) metric(prefix string) float64 {
	s.t.Helper()
	sum, err := s.muster.Metric(s.ctx, prefix)
	s.must(err)
	return sum
}

func (s *story) metricReaches(prefix string, want float64) {
	s.t.Helper()
	s.eventually(func() error {
		if got := s.metric(prefix); got < want {
			return fmt.Errorf("%s is %v, want at least %v", prefix, got, want)
=======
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
>>>>>>> Stashed changes
		}
		return nil
	})
}

<<<<<<< Updated upstream
// clear leaves nothing that the next story's scheduler could see. Deleting the namespace would be slow.
func (s *story) clear() {
	all, now := metav1.ListOptions{}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	pods := s.Client.CoreV1().Pods(s.namespace)
	s.must(s.Client.BatchV1().Jobs(s.namespace).DeleteCollection(s.ctx, now, all))
	s.must(s.Client.AppsV1().StatefulSets(s.namespace).DeleteCollection(s.ctx, now, all))
	s.must(s.Client.AppsV1().Deployments(s.namespace).DeleteCollection(s.ctx, now, all))
	s.eventually(func() error {
		s.must(pods.DeleteCollection(s.ctx, now, all))
		left, err := pods.List(s.ctx, all)
		s.must(err)
		for _, pod := range left.Items {
			_, _ = pods.Patch(s.ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
=======
// clear leaves nothing that the next test's scheduler could see. Deleting the namespace would be slow.
func (f *fixture) clear() {
	all, now := metav1.ListOptions{}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	pods := f.Client.CoreV1().Pods(f.namespace)
	f.must(f.Client.BatchV1().Jobs(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().StatefulSets(f.namespace).DeleteCollection(f.ctx, now, all))
	f.must(f.Client.AppsV1().Deployments(f.namespace).DeleteCollection(f.ctx, now, all))
	f.eventually(func() error {
		f.must(pods.DeleteCollection(f.ctx, now, all))
		left, err := pods.List(f.ctx, all)
		f.must(err)
		for _, pod := range left.Items {
			_, _ = pods.Patch(f.ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
>>>>>>> Stashed changes
			err = fmt.Errorf("pod %s is left", pod.Name)
		}
		return err
	})
<<<<<<< Updated upstream
	s.must(s.Client.CoreV1().Nodes().DeleteCollection(s.ctx, now, all))
	s.must(s.Client.CoreV1().PersistentVolumeClaims(s.namespace).DeleteCollection(s.ctx, now, all))
	s.eventually(func() error {
		claims := s.Client.ResourceV1().ResourceClaims(s.namespace)
		s.must(claims.DeleteCollection(s.ctx, now, all))
		left, err := claims.List(s.ctx, all)
=======
	f.must(f.Client.CoreV1().Nodes().DeleteCollection(f.ctx, now, all))
	f.must(f.Client.CoreV1().PersistentVolumeClaims(f.namespace).DeleteCollection(f.ctx, now, all))
	f.eventually(func() error {
		claims := f.Client.ResourceV1().ResourceClaims(f.namespace)
		f.must(claims.DeleteCollection(f.ctx, now, all))
		left, err := claims.List(f.ctx, all)
>>>>>>> Stashed changes
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("ResourceClaim %s is left", left.Items[0].Name)
		}
		return err
	})
}
