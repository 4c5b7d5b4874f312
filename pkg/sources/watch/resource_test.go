package watch

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
)

var (
	groups    = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "groups"}
	notServed = apierrors.NewNotFound(groups.GroupResource(), "")
	allGroups = Key{Resource: groups.GroupResource()}
)

type group struct {
	Spec struct {
		Size int `json:"size"`
	} `json:"spec"`
}

func sized(name string, size any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Group",
		"metadata": map[string]any{"namespace": "team", "name": name, "uid": name},
		"spec":     map[string]any{"size": size},
	}}
}

// server is a Resource on a fake API server. It needs a synctest bubble.
type server struct {
	*Resource[group]
	t      *testing.T
	client *fake.FakeDynamicClient

	mu      sync.Mutex
	refusal error
	watches []apiwatch.Interface
	changed []Key
}

func serve(t *testing.T, refusal error, objects ...runtime.Object) *server {
	s := &server{t: t, refusal: refusal}
	s.client = fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{groups: "GroupList"}, objects...)
	s.client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.refusal != nil, nil, s.refusal
	})
	s.client.PrependWatchReactor("*", func(clienttesting.Action) (bool, apiwatch.Interface, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.refusal != nil {
			return true, nil, s.refusal
		}
		w, err := s.client.Tracker().Watch(groups, "")
		s.watches = append(s.watches, w)
		return true, w, err
	})
	s.Resource = Start[group](t.Context(), s.client, groups, func(key Key) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed = append(s.changed, key)
	})
	t.Cleanup(func() { advance(probeInterval) })
	if synctest.Wait(); !s.HasSynced() {
		t.Fatal("the scheduler would not start")
	}
	s.expectChanges(allGroups)
	return s
}

// advance moves the bubble's clock; no real time passes.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// refuse ends all watches and fails further requests, or with nil serves them again.
func (s *server) refuse(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = err
	for _, w := range s.watches {
		w.Stop()
	}
}

// expectChanges checks the distinct keys reported since the last call, apart
// from single objects when all were reported.
func (s *server) expectChanges(want ...Key) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	got := slices.Compact(s.changed)
	if slices.Contains(got, allGroups) {
		got = []Key{allGroups}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("reported %v, want %v", got, want)
	}
	s.changed = nil
}

func (s *server) expectSize(name string, want int) {
	s.t.Helper()
	if got, _, err := s.Get("team", name); err != nil || got.Spec.Size != want {
		s.t.Errorf("group %s: %+v, error %v; want size %d", name, got, err, want)
	}
}

func (s *server) expectError(name, want string) {
	s.t.Helper()
	if _, _, err := s.Get("team", name); err == nil || !strings.Contains(err.Error(), want) {
		s.t.Errorf("group %s: error %v, want %q", name, err, want)
	}
}

func TestAResourceIsInstalledRemovedAndInstalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, notServed, sized("a", int64(2)))
		for range 2 {
			s.expectError("a", "this cluster does not serve groups in example.com/v1")
			advance(time.Minute)
			s.expectChanges()

			s.refuse(nil)
			advance(time.Second)
			s.expectChanges(allGroups)
			s.expectSize("a", 2)

			s.refuse(notServed)
			advance(time.Minute)
			s.expectChanges(allGroups)
		}
	})
}

func TestAMissingResourceCostsNothingUntilAPodNamesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, notServed)
		advance(time.Hour)
		if requests := len(s.client.Actions()); requests != 1 {
			t.Errorf("%d requests in an hour, want 1", requests)
		}
	})
}

func TestAFailedReadIsNotTakenForAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, apierrors.NewForbidden(groups.GroupResource(), "", errors.New("no role allows it")))
		s.expectError("a", "cannot be read: groups.example.com is forbidden: no role allows it")
	})
}

func TestOnlyARefusalThatLastsLosesTheObjects(t *testing.T) {
	// One of them paces errors from a time outside the bubble, and would sleep for years.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	t.Cleanup(func() { utilruntime.ErrorHandlers = handlers })
	synctest.Test(t, func(t *testing.T) {
		forbidden := apierrors.NewForbidden(groups.GroupResource(), "", errors.New("no role has been read yet"))
		s := serve(t, forbidden, sized("a", int64(2)))
		s.refuse(nil)
		advance(time.Minute)
		s.expectChanges(allGroups)

		s.refuse(forbidden)
		advance(time.Minute)
		s.expectChanges()
		s.expectSize("a", 2)

		advance(10 * time.Minute)
		s.expectError("a", "cannot be read")
	})
}

func TestAMalformedObjectAffectsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, sized("bad", "two"), sized("good", int64(2)))
		s.expectError("bad", "is invalid")
		s.expectSize("good", 2)
	})
}

func TestADeletionIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, nil, sized("a", int64(2)))
		if err := s.client.Tracker().Delete(groups, "team", "a"); err != nil {
			t.Fatal(err)
		}
		s.expectChanges(s.Key("team", "a"))
		s.expectError("a", "does not exist")
	})
}
