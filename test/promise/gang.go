package promise

import (
	"encoding/json"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// gangKey is the annotation that tells the checker what a test meant. Muster does not read it.
const gangKey = "test.example.com/gang"

// Gang is what a test knows of a gang, however it declares that to Muster. A plain pod is a gang of one.
type Gang struct {
	// Name must be unique for as long as the Checker runs.
	Name string
	Min  int
	// Topology, unless empty, is a node label of which all members must share the value.
	Topology string
	// Controlled is set if a controller replaces the pods, and Inseparable if their disruption is declared "all".
	Controlled, Inseparable bool
}

// Mark makes the pods with this metadata the gang's.
func (g Gang) Mark(pod *metav1.ObjectMeta) {
	value, _ := json.Marshal(g) // Strings, numbers and booleans always encode.
	metav1.SetMetaDataAnnotation(pod, gangKey, string(value))
}

// GangOf returns the gang that a pod is marked with.
func GangOf(pod *v1.Pod) (g Gang, marked bool) {
	return g, json.Unmarshal([]byte(pod.Annotations[gangKey]), &g) == nil
}

// gangHistory is the history of a gang.
type gangHistory struct {
	Gang
	pods map[types.UID]*v1.Pod
	// complete is whether enough members exist, and completeChanged when that last changed.
	complete        bool
	completeChanged time.Time
	// began is when the present run got its first member. hadMinimum is set once it had its minimum placed.
	began      time.Time
	hadMinimum bool
	// running is since when kubelets have run its minimum, and ran is set once that has lasted.
	running time.Time
	ran     bool
	// lostUnderFault is set when a member of this run went under a fault. A new leader may find no trace of that.
	lostUnderFault bool
	// partialSince is since when it has had some members placed, but not enough.
	partialSince time.Time
	// lost is when a member last went.
	lost time.Time
	// repairing is set from the first eviction of a round of repair until no member is placed.
	repairing bool
	repairs   int
	// excused gangs have lost the object that declared them.
	excused bool
}

func (h *gangHistory) in(state func(*v1.Pod) bool) (pods []*v1.Pod) {
	for _, pod := range h.pods {
		if state(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// checked reports whether the promises about a start apply. They do not to a gang that is finishing.
func (h *gangHistory) checked() bool {
	return !h.excused && len(h.in(func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded })) == 0
}

// repairable reports whether Muster must not leave the gang partial.
func (h *gangHistory) repairable() bool {
	return !h.partialSince.IsZero() && h.checked() && h.complete && h.Controlled && (!h.hadMinimum && !h.lostUnderFault || h.hadMinimum && h.Inseparable)
}

// recount follows a change of the members, and returns for how long the gang was partial, if that has ended.
func (h *gangHistory) recount(now time.Time) (partialFor time.Duration) {
	if complete := len(h.in(alive)) >= h.Min; complete != h.complete {
		h.complete, h.completeChanged = complete, now
	}
	// The API tells times in whole seconds, so Muster cannot know of a shorter run.
	h.ran = h.ran || !h.running.IsZero() && now.Sub(h.running) > 2*time.Second
	if h.running.IsZero() && len(h.in(started)) >= h.Min {
		h.running = now
	} else if !h.ran && len(h.in(started)) < h.Min {
		h.running = time.Time{}
	}
	placed := len(h.in(placed))
	switch {
	case placed == 0:
		h.began, h.running = time.Time{}, time.Time{}
		h.hadMinimum, h.ran, h.lostUnderFault, h.repairing = false, false, false, false
	case h.began.IsZero():
		h.began = now
	}
	h.hadMinimum = h.hadMinimum || placed >= h.Min
	switch partial := 0 < placed && placed < h.Min; {
	case partial && h.partialSince.IsZero():
		h.partialSince = now
	case !partial && !h.partialSince.IsZero():
		partialFor, h.partialSince = now.Sub(h.partialSince), time.Time{}
	}
	return partialFor
}

func alive(pod *v1.Pod) bool {
	return pod != nil && !podutil.IsPodTerminal(pod) && pod.DeletionTimestamp == nil
}

func placed(pod *v1.Pod) bool { return alive(pod) && pod.Spec.NodeName != "" }

func started(pod *v1.Pod) bool { return placed(pod) && pod.Status.StartTime != nil }

func pending(pod *v1.Pod) bool { return alive(pod) && pod.Spec.NodeName == "" }

func takesRoom(pod *v1.Pod) bool { return !podutil.IsPodTerminal(pod) && pod.Spec.NodeName != "" }

func condition(pod *v1.Pod, kind v1.PodConditionType) v1.PodCondition {
	if _, c := podutil.GetPodCondition(&pod.Status, kind); c != nil {
		return *c
	}
	return v1.PodCondition{}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func oldest(pods []*v1.Pod) time.Time {
	return slices.MinFunc(pods, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }).CreationTimestamp.Time
}
