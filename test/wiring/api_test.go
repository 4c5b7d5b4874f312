package wiring

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/status"
)

// fault is what goes wrong for one pod.
type fault int

const (
	noFault fault = iota
	stalledPreBind
	failingBinding
	refusedEviction
)

// apiServer stores pods, and records Events and evictions. It is safe for concurrent use.
type apiServer struct {
	// changed is called after each write to a pod.
	changed func()

	mu sync.Mutex
	// pods are replaced, never changed.
	pods    map[string]*v1.Pod
	version int
	faults  map[string]fault
	log     []string
}

func newAPIServer(changed func()) *apiServer {
	return &apiServer{changed: changed, pods: map[string]*v1.Pod{}, faults: map[string]fault{}}
}

func (a *apiServer) client() *fake.Clientset {
	client := &fake.Clientset{}
	client.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, a.serve(action)
	})
	return client
}

func (a *apiServer) serve(action clienttesting.Action) error {
	switch action := action.(type) {
	case clienttesting.PatchActionImpl:
		return a.patchConditions(action.Name, action.Patch)
	case clienttesting.DeleteActionImpl:
		return a.terminate("deleted", action.Name, action.DeleteOptions)
	case clienttesting.CreateActionImpl:
		switch object := action.Object.(type) {
		case *policyv1.Eviction:
			return a.terminate("evicted", object.Name, *object.DeleteOptions)
		case *eventsv1.Event:
			// The status writer's other Events repeat the conditions of pods.
			if object.Reason == status.ReasonStarted {
				a.record("event %s: %s", object.Reason, object.Note)
			}
			return nil
		}
	}
	a.record("unexpected request: %s %s", action.GetVerb(), action.GetResource().Resource)
	return apierrors.NewBadRequest("unexpected request")
}

// Eventf implements events.EventRecorder.
func (a *apiServer) Eventf(regarding, _ runtime.Object, _, reason, _, note string, args ...any) {
	switch pod, isPod := regarding.(*v1.Pod); {
	case reason == "FailedScheduling": // It repeats the pod's condition.
	case isPod:
		a.record("event %s on %s: %s", reason, pod.Name, fmt.Sprintf(note, args...))
	default:
		a.record("event %s: %s", reason, fmt.Sprintf(note, args...))
	}
}

func (a *apiServer) patchConditions(name string, data []byte) error {
	var patch v1.Pod
	if err := json.Unmarshal(data, &patch); err != nil {
		return err
	}
	if pod := a.list()[name]; pod == nil {
		return apierrors.NewNotFound(v1.Resource("pods"), name)
	} else if patch.ResourceVersion != "" && patch.ResourceVersion != pod.ResourceVersion {
		return apierrors.NewConflict(v1.Resource("pods"), name, errors.New("the pod has changed"))
	}
	a.update(name, func(pod *v1.Pod) {
		for _, condition := range patch.Status.Conditions {
			setCondition(pod, condition)
		}
	})
	return nil
}

func (a *apiServer) terminate(verb, name string, options metav1.DeleteOptions) error {
	switch {
	case a.list()[name] == nil:
		return apierrors.NewNotFound(v1.Resource("pods"), name)
	case a.fault(name) == refusedEviction:
		return apierrors.NewForbidden(v1.Resource("pods"), name, errors.New("a webhook denied it"))
	case len(options.DryRun) > 0:
		return nil
	}
	grace := ptr.Deref(options.GracePeriodSeconds, graceSeconds)
	a.record("%s %s with a grace period of %ds", verb, name, grace)
	a.update(name, func(pod *v1.Pod) {
		pod.DeletionTimestamp = new(metav1.NewTime(apiNow().Add(time.Duration(grace) * time.Second)))
		pod.DeletionGracePeriodSeconds = &grace
	})
	return nil
}

func (a *apiServer) create(pod *v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.store(pod)
}

func (a *apiServer) update(name string, change func(*v1.Pod)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod := a.pods[name].DeepCopy(); pod != nil {
		change(pod)
		a.store(pod)
	}
}

// store is called with the lock held.
func (a *apiServer) store(pod *v1.Pod) {
	a.version++
	pod.ResourceVersion = strconv.Itoa(a.version)
	a.pods[pod.Name] = pod
	a.changed()
}

func (a *apiServer) remove(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.pods, name)
	a.changed()
}

func (a *apiServer) list() map[string]*v1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.pods)
}

func (a *apiServer) setFault(name string, f fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[name] = f
}

func (a *apiServer) fault(name string) fault {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.faults[name]
}

func (a *apiServer) record(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.log = append(a.log, fmt.Sprintf(format, args...))
}

// takeLog returns what has been recorded since the last call, sorted.
func (a *apiServer) takeLog() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	log := a.log
	a.log = nil
	slices.Sort(log)
	return log
}

// startOn does what a binding and a kubelet do to a pod.
func startOn(pod *v1.Pod, node string) {
	pod.Spec.NodeName, pod.Status.Phase, pod.Status.StartTime = node, v1.PodRunning, new(apiNow())
	setCondition(pod, v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: apiNow()})
	setCondition(pod, v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
}

func setCondition(pod *v1.Pod, condition v1.PodCondition) {
	others := slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == condition.Type })
	others = append(others, condition)
	pod.Status.Conditions = others
}
