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

// patience is far below the five minutes after which the queue retries any pod,
// so a missed wake-up fails its story.
const patience = 30 * time.Second

type story struct {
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
		}
	})
	return muster
}

// configure makes Muster start with a KubeSchedulerConfiguration of the given body.
func (s *story) configure(body string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "config.yaml")
	s.must(os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	s.flags = append(s.flags, "--config="+path)
}

// musterProfile is a configuration's one profile, with the given MusterArgs.
func musterProfile(args string) string {
	return fmt.Sprintf("profiles:\n- plugins: {multiPoint: {enabled: [{name: Muster}]}}\n  pluginConfig: [{name: Muster, args: {%s}}]\n", args)
}

// intercept makes Muster start behind a proxy, whose handler may pass a request on to the API server.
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
			})
		}
	}
}

// eventually waits until check has no complaint.
func (s *story) eventually(check func() error) {
	s.t.Helper()
	var complaint error
	if wait.PollUntilContextTimeout(s.ctx, 20*time.Millisecond, s.patience, true, func(context.Context) (bool, error) {
		complaint = check()
		return complaint == nil, nil
	}) != nil {
		s.t.Fatal(complaint)
	}
}

// event waits for an Event about "Kind/name" with a reason and all the phrases.
func (s *story) event(about, reason string, phrases ...string) {
	s.t.Helper()
	s.eventually(func() error {
		notes := s.notes(about, reason)
		for _, note := range notes {
			if contains(note, phrases) {
				return nil
			}
		}
		return fmt.Errorf("no %s Event about %s says %q; there are %q", reason, about, phrases, notes)
	})
}

func (s *story) notes(about, reason string) []string {
	s.t.Helper()
	events, err := s.Client.EventsV1().Events(s.namespace).List(s.ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	s.must(err)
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
		}
		return nil
	})
}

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
			err = fmt.Errorf("pod %s is left", pod.Name)
		}
		return err
	})
	s.must(s.Client.CoreV1().Nodes().DeleteCollection(s.ctx, now, all))
	s.must(s.Client.CoreV1().PersistentVolumeClaims(s.namespace).DeleteCollection(s.ctx, now, all))
	s.eventually(func() error {
		claims := s.Client.ResourceV1().ResourceClaims(s.namespace)
		s.must(claims.DeleteCollection(s.ctx, now, all))
		left, err := claims.List(s.ctx, all)
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("ResourceClaim %s is left", left.Items[0].Name)
		}
		return err
	})
}
