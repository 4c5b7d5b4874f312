package status

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"

	"muster.dev/muster/pkg/gang"
)

// fixture is a Writer whose API server takes 10 ms for each status. It needs a synctest bubble.
type fixture struct {
	*Writer
	kubernetes.Interface

	mu      sync.Mutex
	reports map[gang.ID]Report
	// writes counts by namespace, and by kind of write.
	writes map[[2]string]int
}

func newFixture(t *testing.T) *fixture {
	client := fake.NewSimpleClientset()
	f := &fixture{Interface: client, reports: map[gang.ID]Report{}, writes: map[[2]string]int{}}
	client.PrependReactor("create", "events", func(a clienttesting.Action) (bool, runtime.Object, error) {
		f.count(a.GetNamespace(), "events", 1)
		return true, nil, nil
	})
	var conditions sync.Map
	f.Writer = NewWriter(Config{
		Client: f, Recorder: &events.FakeRecorder{}, Lull: &QuietPeriod{},
		Report: func(id gang.ID) (Report, bool) {
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.reports[id], true
		},
		SetCondition: func(_ context.Context, group gang.Ref, _ metav1.Condition) error {
			if _, set := conditions.LoadOrStore(group, true); !set {
				f.serve(group.Namespace, "groups")
			}
			return nil
		},
	})
	f.Run(t.Context())
	return f
}

// The fake client holds a lock while it reacts, so it cannot be slow.
type (
	slowCore struct {
		corev1.CoreV1Interface
		*fixture
	}
	slowPods struct {
		corev1.PodInterface
		*fixture
		namespace string
	}
)

func (f *fixture) CoreV1() corev1.CoreV1Interface { return slowCore{fixture: f} }

func (c slowCore) Pods(namespace string) corev1.PodInterface {
	return slowPods{fixture: c.fixture, namespace: namespace}
}

func (p slowPods) Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*v1.Pod, error) {
	p.serve(p.namespace, "pods")
	return nil, nil
}

func (f *fixture) serve(namespace, kind string) {
	time.Sleep(10 * time.Millisecond)
	f.count(namespace, kind, 1)
}

func (f *fixture) count(namespace, kind string, more int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writes[[2]string{namespace, kind}] += more
	return f.writes[[2]string{namespace, kind}]
}

// wait reports gangs of some size, and of as many groups.
func (f *fixture) wait(namespace string, gangs, size int, wait gang.Wait) {
	for i := range gangs {
		id, report := gang.ID{Ref: gang.Ref{Namespace: namespace, Name: fmt.Sprint(i)}}, Report{Wait: wait}
		for j := range size {
			name := fmt.Sprint(i, "-", j)
			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), ResourceVersion: "1"}}
			report.Pending = append(report.Pending, Pending{pod, wait})
			report.Groups = append(report.Groups, gang.GroupState{Ref: gang.Ref{Namespace: namespace, Name: name}})
		}
		f.mu.Lock()
		f.reports[id] = report
		f.mu.Unlock()
		f.Changed(id)
	}
}

var incomplete = gang.Waitf(gang.MembersMissing, "a pod is missing")

func TestFloodOfReportsDelaysNoOtherNamespace(t *testing.T) {
	for name, flood := range map[string]struct{ gangs, size int }{"many gangs": {2000, 1}, "large gangs": {2 * workers, 500}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.wait("flood", flood.gangs, flood.size, incomplete)
				time.Sleep(time.Second / 2)
				f.wait("other", 1, 2, incomplete)
				time.Sleep(3 * time.Second)
				if n := f.count("other", "pods", 0); n != 2 {
					t.Errorf("%d of the other namespace's 2 pods have been told", n)
				}
				time.Sleep(time.Minute)
				for kind, want := range map[string]int{"pods": flood.gangs * flood.size, "groups": flood.gangs * flood.size, "events": flood.gangs} {
					if n := f.count("flood", kind, 0); n != want {
						t.Errorf("the flood took %d writes to %s, want %d", n, kind, want)
					}
				}
			})
		})
	}
}

func TestGangsWithoutFiguresDoNotSlowThoseOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.wait("flood", 200, 1, incomplete)
		for _, figures := range []string{"1 of 3 pods fit.", "2 of 3 pods fit."} {
			f.wait("other", 1, 1, gang.Wait{Reason: gang.NoRoom, Cause: "there is no room", Figures: figures})
			time.Sleep(figuresInterval + time.Second)
		}
		if n := f.count("other", "events", 0); n != 2 {
			t.Errorf("the figures were given %d times, want 2", n)
		}
	})
}
