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

// scene is a gang of three, on its way to three nodes that it fills, and stopped at some stage.
// It is a StatefulSet with a PodGroup, so that it has every kind of object to lose.
type scene struct {
	*story
	train *crew
	// proceed lets go of whatever has stopped it.
	proceed func()
	// bound is how many members are, and victims how many pods it takes to start.
	bound, victims int
}

// A stage starts Muster, and returns once the gang has come that far.
type stage func(*scene)

var stages = map[string]stage{
	"in planning": func(s *scene) { s.stopAtExtender(func(string) bool { return true }) },
	"at Permit": func(s *scene) {
		s.stopAtExtender(func(pod string) bool { return pod == "train-1" && s.metric(plans) > 0 })
	},
	"in PreBind": func(s *scene) {
		s.apply("%s", strings.Replace(slowVolume, "ReadWriteOnce", "ReadWriteMany", 1))
		s.startMuster()
		s.submit(mounting("data")).waits(3, "Preparing")
		s.proceed = func() {
			if _, err := s.Client.CoreV1().PersistentVolumeClaims(s.namespace).Get(s.ctx, "data", metav1.GetOptions{}); err == nil {
				s.provision()
			}
		}
	},
	"between two bindings": func(s *scene) {
		s.proceed, s.bound = s.refuseBindings("train-1", "train-2"), 1
		s.startMuster()
		s.submit().waitsBeside(1, 2, "BindingFailed")
	},
	"between two evictions": func(s *scene) {
		v := s.valve()
		v.pause()
		s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if strings.Contains(r.URL.Path, "/pods/lesser-") && strings.HasSuffix(r.URL.Path, "/status") && !strings.Contains(r.URL.Path, "lesser-0") {
				v.pass()
			}
			apiServer.ServeHTTP(w, r)
		})
		s.preempt(1)
		s.proceed = func() {
			v.resume()
			s.playKubelets()
		}
	},
	"while victims terminate": func(s *scene) {
		s.preempt(3)
		s.proceed = s.playKubelets
	},
	"with a reservation": func(s *scene) {
		s.configure(musterProfile("reservation: {after: 1ms}"))
		s.pods("busy", 1, runningOn("n1"))
		s.startMuster()
		s.submit().waits(3, "Unschedulable", reserved)
		s.proceed = func() {
			s.must(s.Client.CoreV1().Pods(s.namespace).DeleteCollection(s.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: crewLabel + "=busy"}))
			s.playKubelets()
		}
	},
}

// at plays a story from some stages, or from all.
func at(t *testing.T, play func(*scene), only ...string) {
	for name, reach := range stages {
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			reach(s)
			play(s)
		})
	}
}

func newScene(t testing.TB, on ...*controlPlane) *scene {
	s := &scene{story: prepare(t, on...)}
	s.watchPromises()
	s.nodes(3, "cpu=1")
	return s
}

func (s *scene) submit(options ...podOption) *crew {
	s.coschedulingGroup("train", 3)
	s.train = s.parallelSet("train", 3, append(options, inCoschedulingGroup("train"), s.promised("train", 3))...)
	return s.train
}

func (s *scene) stopAtExtender(stops func(pod string) bool) {
	v := s.valve()
	var stopped atomic.Bool
	s.configure(musterProfile("") + s.extender(func(pod, _ string) bool {
		if !stopped.Load() && stops(pod) {
			stopped.Store(true)
			v.pass()
		}
		return true
	}))
	v.pause()
	s.startMuster()
	s.submit()
	s.until("the scheduler has come to the extender", stopped.Load)
	s.proceed = v.resume
}

// preempt has a fourth lesser pod, which a second round of evictions would take.
func (s *scene) preempt(terminating int) {
	lesser := s.pods("lesser", 0)
	for _, node := range []string{"n1", "n2", "n3"} {
		lesser.add(1, runningOn(node))
	}
	s.pods("dearer", 1, runningOn(s.nodes(1, "cpu=1")), s.priority("medium", 500, v1.PreemptLowerPriority))
	s.startMuster()
	s.submit(s.urgent())
	s.terminating(terminating)
	s.victims = 3
}

func (s *story) until(what string, holds func() bool) {
	s.t.Helper()
	s.eventually(func() error {
		if !holds() {
			return fmt.Errorf("it is not yet so that %s", what)
		}
		return nil
	})
}

// playKubelets lets every terminating pod go from now on.
func (s *story) playKubelets() {
	pods := s.Client.CoreV1().Pods(s.namespace)
	go wait.UntilWithContext(s.t.Context(), func(ctx context.Context) {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil {
				// One that fails is tried again.
				_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
			}
		}
	}, 50*time.Millisecond)
}

// watchPromises fails the story if Muster does what no fault excuses.
func (s *story) watchPromises() {
	s.t.Helper()
	checker, err := promise.Watch(s.t.Context(), s.Client, promise.Terms{})
	s.must(err)
	s.checker = checker
	checker.Fault()
	s.t.Cleanup(func() { s.must(checker.Err()) })
}

// promised tells the checker of a gang that has a controller.
func (s *story) promised(name string, minimum int) podOption {
	return func(t *v1.PodTemplateSpec) {
		promise.Gang{Name: s.namespace + "/" + name, Min: minimum, Controlled: true}.Mark(&t.ObjectMeta)
	}
}

// holdsNothing waits until Muster has let go of all room.
func (s *story) holdsNothing() {
	s.t.Helper()
	s.until("no room is held", func() bool { return s.metric("muster_holds{")+s.metric(reservations) == 0 })
}
