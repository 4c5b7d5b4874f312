package promise

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// unsettled lists what must not last once nothing changes any more.
func (r *record) unsettled() (complaints []string) {
	complain := func(format string, args ...any) { complaints = append(complaints, fmt.Sprintf(format, args...)) }
	for _, l := range r.gangs {
		if !l.judged() {
			continue
		}
		if l.repairable() {
			complain("gang %s is partial", l.Name)
		}
		waiting := l.in(pending)
		if len(waiting) == 0 {
			continue
		}
		said := condition(waiting[0], v1.PodScheduled).Message
		switch {
		case slices.ContainsFunc(waiting, func(pod *v1.Pod) bool { return condition(pod, v1.PodScheduled).Message == "" }):
			complain("gang %s has a pod that does not say why it waits", l.Name)
		case r.mayBeReservedAgainst(l):
		case r.fits(l, func(*v1.Pod) bool { return true }):
			complain("gang %s fits, but says: %s", l.Name, said)
		case r.couldPreempt(l) && !strings.Contains(said, "no more pods are evicted"):
			complain("gang %s could preempt, but says: %s", l.Name, said)
		}
	}
	slices.Sort(complaints)
	return complaints
}

// mayBeReservedAgainst reports whether another gang says that it has a reservation, and may come first.
// Members above a minimum come last.
func (r *record) mayBeReservedAgainst(l *life) bool {
	own := l.in(pending)
	for _, other := range r.gangs {
		theirs := other.in(pending)
		if other == l || len(theirs) == 0 || !strings.Contains(condition(theirs[0], v1.PodScheduled).Message, "Room is reserved for it") {
			continue
		}
		younger := oldest(theirs).After(oldest(own)) && len(other.in(placed)) == 0 && len(l.in(placed)) < l.Min
		if lead := corev1helpers.PodPriority(theirs[0]) - corev1helpers.PodPriority(own[0]); lead > 0 || lead == 0 && !younger {
			return true
		}
	}
	return false
}

func (r *record) couldPreempt(l *life) bool {
	member := l.in(pending)[0]
	if len(l.in(placed)) >= l.Min || ptr.Deref(member.Spec.PreemptionPolicy, "") == v1.PreemptNever {
		return false
	}
	return r.fits(l, func(pod *v1.Pod) bool {
		return pod.Spec.SchedulerName != schedulerName || corev1helpers.PodPriority(pod) >= corev1helpers.PodPriority(member)
	})
}
