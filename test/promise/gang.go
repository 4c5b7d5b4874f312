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

// truthKey is the annotation that tells the checker what a test meant. Muster does not read it.
const truthKey = "test.example.com/gang"

// Gang is what a test knows of a gang, however it declares that to Muster. A plain pod is a gang of one.
type Gang struct {
	// Name is never used again.
	Name string
	Min  int
	// Topology, unless empty, is a node label of which all members must share the value.
	Topology string
	// Controlled is set if a controller replaces the pods, and Inseparable if their disruption is declared "all".
	Controlled, Inseparable bool
}

// Mark makes the pods with this metadata the gang's.
func (g Gang) Mark(pod *metav1.ObjectMeta) {
	truth, _ := json.Marshal(g) // Strings, numbers and booleans always encode.
	metav1.SetMetaDataAnnotation(pod, truthKey, string(truth))
}

// GangOf returns the gang that a pod is marked with.
func GangOf(pod *v1.Pod) (g Gang, marked bool) {
	return g, json.Unmarshal([]byte(pod.Annotations[truthKey]), &g) == nil
}

// life is the history of a gang.
type life struct {
	Gang
	pods map[types.UID]*v1.Pod
	// complete is whether enough members exist, and flipped when that last changed.
	complete bool
	flipped  time.Time
	// began is when the present run got its first member, and whole is set once it had the minimum.
	began time.Time
	whole bool
	// running is since when kubelets have run its minimum, and ran is set once that has lasted.
	running time.Time
	ran     bool
	// murky is set when a member of this run went under a fault. A new leader may find no trace of that.
	murky bool
	// short is since when it has had some members placed, but not enough.
	short time.Time
	// lost is when a member last went.
	lost time.Time
	// repairing is set from the first eviction of a round of repair until no member is placed.
	repairing bool
	repairs   int
	// excused gangs have lost the object that declared them.
	excused bool
}

func (l *life) in(state func(*v1.Pod) bool) (pods []*v1.Pod) {
	for _, pod := range l.pods {
		if state(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// judged reports whether the promises about a start apply. They do not to a gang that is finishing.
func (l *life) judged() bool {
	return !l.excused && len(l.in(func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded })) == 0
}

// repairable reports whether Muster must not leave the gang partial.
func (l *life) repairable() bool {
	return !l.short.IsZero() && l.judged() && l.complete && l.Controlled && (!l.whole && !l.murky || l.whole && l.Inseparable)
}

// recount follows a change of the members, and returns for how long the gang was partial, if that has ended.
func (l *life) recount(now time.Time) (wasShort time.Duration) {
	if complete := len(l.in(alive)) >= l.Min; complete != l.complete {
		l.complete, l.flipped = complete, now
	}
	// The API tells times in whole seconds, so Muster cannot know of a shorter run.
	l.ran = l.ran || !l.running.IsZero() && now.Sub(l.running) > 2*time.Second
	if l.running.IsZero() && len(l.in(started)) >= l.Min {
		l.running = now
	} else if !l.ran && len(l.in(started)) < l.Min {
		l.running = time.Time{}
	}
	placed := len(l.in(placed))
	switch {
	case placed == 0:
		l.began, l.running = time.Time{}, time.Time{}
		l.whole, l.ran, l.murky, l.repairing = false, false, false, false
	case l.began.IsZero():
		l.began = now
	}
	l.whole = l.whole || placed >= l.Min
	switch short := 0 < placed && placed < l.Min; {
	case short && l.short.IsZero():
		l.short = now
	case !short && !l.short.IsZero():
		wasShort, l.short = now.Sub(l.short), time.Time{}
	}
	return wasShort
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
