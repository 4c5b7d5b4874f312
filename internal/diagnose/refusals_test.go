package diagnose

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

var (
	train      = gang.ID{Ref: gang.Ref{Kind: "Job", Namespace: "ml", Name: "train", UID: "train"}}
	incomplete = gang.Waitf(gang.MembersMissing, "a pod is missing")
)

// startRefusals needs a synctest bubble.
func startRefusals(t *testing.T, client kubernetes.Interface) (_ *Refusals, changes *atomic.Int64) {
	changes = new(atomic.Int64)
	r := NewRefusals(RefusalsConfig{
		Client:  client,
		Members: func(gang.ID) ([]*v1.Pod, gang.Tally) { return nil, gang.Tally{} },
		NextPod: func(gang.Ref) (sources.NextPod, bool) { return sources.NextPod{}, true },
		Changed: func(gang.ID) { changes.Add(1) },
	})
	go r.Run(t.Context())
	return r, changes
}

func TestNamespaceIsWatchedOnlyWhileAGangLacksPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(&v1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "refused"}, Type: v1.EventTypeWarning, Reason: "FailedCreate",
			InvolvedObject: v1.ObjectReference{Kind: "Job", Namespace: "ml", Name: "train", UID: "train"}, Message: `pods "a" is forbidden: no`,
		})
		r, changes := startRefusals(t, client)
		_, ready := r.Explain(train, gang.Waitf(gang.NoRoom, "there is no room"))
		time.Sleep(time.Minute)
		if !ready || len(client.Actions()) > 0 {
			t.Fatalf("a gang that lacks room is ready: %v, and has cost %v", ready, client.Actions())
		}

		if _, ready := r.Explain(train, incomplete); ready {
			t.Error("ready before anything was read")
		}
		time.Sleep(time.Second)
		if clause, ready := r.Explain(train, incomplete); !ready || !strings.HasSuffix(clause, ": no") || changes.Load() != 1 {
			t.Errorf("got %q, %v after %d changes", clause, ready, changes.Load())
		}

		if err := client.CoreV1().Events("ml").Delete(t.Context(), "refused", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		if clause, _ := r.Explain(train, incomplete); clause != "" || changes.Load() != 2 {
			t.Errorf("without the Event, got %q after %d changes", clause, changes.Load())
		}

		r.Forget(train)
		time.Sleep(linger + time.Second)
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.namespaces) > 0 {
			t.Error("the namespace is still watched")
		}
	})
}

// stuckClient never answers a list of Events. A reactor cannot do that, since the fake client holds a lock while it reacts.
type (
	stuckClient struct{ *fake.Clientset }
	stuckCore   struct{ corev1.CoreV1Interface }
	stuckEvents struct{ corev1.EventInterface }
)

func (c stuckClient) CoreV1() corev1.CoreV1Interface { return stuckCore{c.Clientset.CoreV1()} }

func (stuckCore) Events(string) corev1.EventInterface { return stuckEvents{} }

func (stuckEvents) List(ctx context.Context, _ metav1.ListOptions) (*v1.EventList, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestListThatNeverEndsHoldsAMessageBackOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startRefusals(t, stuckClient{fake.NewSimpleClientset()})
		_, first := r.Explain(train, incomplete)
		time.Sleep(patience + time.Millisecond)
		if clause, ready := r.Explain(train, incomplete); first || !ready || clause != "" {
			t.Errorf("ready at first: %v; then %q, %v", first, clause, ready)
		}
	})
}
