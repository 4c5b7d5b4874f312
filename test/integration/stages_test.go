package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/test/promise"
)

// stagedGang is a fixture with three nodes and a gang of three that fills them, whose start is paused at
// some stage. The gang is a StatefulSet with a PodGroup, so that tests can delete a pod, an owner or a group.
type stagedGang struct {
	*fixture
	train *podSet
	// proceed ends the pause.
	proceed func()
	// bound is how many members are bound at this stage, and victims how many pods the gang must evict.
	bound, victims int
}

// A stage starts Muster, and returns once the gang has come that far.
type stage func(*stagedGang)

var stages = map[string]stage{
	"in planning": func(f *stagedGang) { f.stopAtExtender(func(string) bool { return true }) },
	"at Permit": func(f *stagedGang) {
		f.stopAtExtender(func(pod string) bool { return pod == "train-1" && f.metric(plans) > 0 })
	},
	"in PreBind": func(f *stagedGang) {
		f.apply("%s", strings.Replace(slowVolume, "ReadWriteOnce", "ReadWriteMany", 1))
		f.startMuster()
		f.submit(mounting("data")).waits(3, "Preparing")
		f.proceed = f.provision
	},
	"between two bindings": func(f *stagedGang) {
		f.proceed, f.bound = f.refuseBindings("train-1", "train-2"), 1
		f.startMuster()
		f.submit().waitsPartlyBound(1, 2, "BindingFailed")
	},
	"between two evictions": func(f *stagedGang) {
		v := f.gate()
		v.close()
		f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if strings.Contains(r.URL.Path, "/pods/low-") && strings.HasSuffix(r.URL.Path, "/status") && !strings.Contains(r.URL.Path, "low-0") {
				v.wait()
			}
			apiServer.ServeHTTP(w, r)
		})
		f.preempt(1)
		f.proceed = func() {
			v.open()
			f.removeTerminatingPods()
		}
	},
	"while victims terminate": func(f *stagedGang) {
		f.preempt(3)
		f.proceed = f.removeTerminatingPods
	},
	"with a reservation": func(f *stagedGang) {
		f.configure(musterProfile("reservation: {after: 1ms}"))
		f.pods("busy", 1, runningOn("n1"))
		f.startMuster()
		f.submit().waits(3, "Unschedulable", reserved)
		f.proceed = func() {
			f.must(f.Client.CoreV1().Pods(f.namespace).DeleteCollection(f.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: setLabel + "=busy"}))
			f.removeTerminatingPods()
		}
	},
}

// atStages makes the test parallel, and runs a subtest for each of the named stages, or for all if none is named.
func atStages(t *testing.T, run func(*stagedGang), only ...string) {
	t.Parallel()
	for name, reach := range stages {
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f := newStagedGang(t)
			reach(f)
			run(f)
		})
	}
}

func newStagedGang(t testing.TB, on ...planeSource) *stagedGang {
	f := &stagedGang{fixture: newFixture(t, on...)}
	f.checkGuarantees()
	f.nodes(3, "cpu=1")
	return f
}

func (f *stagedGang) submit(options ...podOption) *podSet {
	f.coschedulingGroup("train", 3)
	f.train = f.parallelSet("train", 3, append(options, inCoschedulingGroup("train"), f.checkedAsGang("train", 3))...)
	return f.train
}

func (f *stagedGang) stopAtExtender(stops func(pod string) bool) {
	g := f.gate()
	var stopped atomic.Bool
	f.configure(musterProfile("") + f.extender(func(pod, _ string) bool {
		if !stopped.Load() && stops(pod) {
			stopped.Store(true)
			g.wait()
		}
		return true
	}))
	g.close()
	f.startMuster()
	f.submit()
	f.until("the scheduler has come to the extender", stopped.Load)
	f.proceed = g.open
}

// preempt fills the nodes with pods of low priority, submits an urgent gang, and waits until that many
// victims are terminating. A fourth node has a pod of medium priority, which a needless eviction would take.
func (f *stagedGang) preempt(terminating int) {
	low := f.pods("low", 0)
	for _, node := range []string{"n1", "n2", "n3"} {
		low.add(1, runningOn(node))
	}
	f.pods("costly", 1, runningOn(f.nodes(1, "cpu=1")), f.priority("medium", 500, v1.PreemptLowerPriority))
	f.startMuster()
	f.submit(f.urgent())
	f.terminating(terminating)
	f.victims = 3
}

func (f *fixture) until(what string, holds func() bool) {
	f.t.Helper()
	f.eventually(func() error {
		if !holds() {
			return fmt.Errorf("it is not yet so that %s", what)
		}
		return nil
	})
}

// removeTerminatingPods acts as the kubelets from now on: it completes the deletion of every pod.
func (f *fixture) removeTerminatingPods() {
	pods := f.Client.CoreV1().Pods(f.namespace)
	go wait.UntilWithContext(f.t.Context(), func(ctx context.Context) {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil {
				// After an error, the next poll tries again.
				_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
			}
		}
	}, 100*time.Millisecond)
}

// checkGuarantees fails the test if Muster breaks one of the guarantees that hold even during a fault.
func (f *fixture) checkGuarantees() {
	f.t.Helper()
	checker, err := promise.Watch(f.t.Context(), f.Client, promise.Terms{})
	f.must(err)
	f.checker = checker
	checker.Fault()
	f.t.Cleanup(func() { f.must(checker.Err()) })
}

// checkedAsGang marks pods, for checkGuarantees, as the members of a gang that has a controller.
func (f *fixture) checkedAsGang(name string, minimum int) podOption {
	return func(t *v1.PodTemplateSpec) {
		promise.Gang{Name: f.namespace + "/" + name, Min: minimum, Controlled: true}.Mark(&t.ObjectMeta)
	}
}

// holdsNothing waits until Muster has let go of all room.
func (f *fixture) holdsNothing() {
	f.t.Helper()
	f.until("no room is held", func() bool { return f.metric("muster_holds")+f.metric(reservations) == 0 })
}
