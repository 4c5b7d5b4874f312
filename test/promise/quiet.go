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
func (r *record) unsettled() (problems []string) {
	report := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	for _, h := range r.gangs {
		if !h.checked() {
			continue
		}
		if h.repairable() {
			report("gang %s is partial", h.Name)
		}
		waiting := h.in(pending)
		if len(waiting) == 0 {
			continue
		}
		message := condition(waiting[0], v1.PodScheduled).Message
		switch {
		case slices.ContainsFunc(waiting, func(pod *v1.Pod) bool { return condition(pod, v1.PodScheduled).Message == "" }):
			report("gang %s has a pod that does not say why it waits", h.Name)
		case r.mayBeReservedAgainst(h), r.mayHoldNewNodesAgainst(h):
		case r.fits(h, func(*v1.Pod) bool { return true }):
			report("gang %s fits, but says: %s", h.Name, message)
		case r.couldPreempt(h):
			report("gang %s could preempt, but says: %s", h.Name, message)
		}
	}
	problems = append(problems, r.deviceProblems()...)
	slices.Sort(problems)
	return problems
}

// mayBeReservedAgainst reports whether another gang says that it has a reservation, and may come first.
// Members above a minimum come last.
func (r *record) mayBeReservedAgainst(h *gangHistory) bool {
	own := h.in(pending)
	for _, other := range r.gangs {
		theirs := other.in(pending)
		if other == h || len(theirs) == 0 || !strings.Contains(strings.ToLower(condition(theirs[0], v1.PodScheduled).Message), "room is reserved for it") {
			continue
		}
		younger := !r.AnyOrder && oldest(theirs).After(oldest(own)) && len(other.in(placed)) == 0 && len(h.in(placed)) < h.Min
		if lead := corev1helpers.PodPriority(theirs[0]) - corev1helpers.PodPriority(own[0]); lead > 0 || lead == 0 && !younger {
			return true
		}
	}
	return false
}

// mayHoldNewNodesAgainst reports whether another gang says that it waits for start-up taints to go. That hold
// lasts for minutes, and keeps out all but higher priorities.
func (r *record) mayHoldNewNodesAgainst(h *gangHistory) bool {
	priority := corev1helpers.PodPriority(h.in(pending)[0])
	for _, other := range r.gangs {
		if theirs := other.in(pending); other != h && len(theirs) > 0 && corev1helpers.PodPriority(theirs[0]) >= priority &&
			strings.Contains(strings.ToLower(condition(theirs[0], v1.PodScheduled).Message), "it holds new nodes") {
			return true
		}
	}
	return false
}

func (r *record) couldPreempt(h *gangHistory) bool {
	member := h.in(pending)[0]
	if len(h.in(placed)) >= h.Min || ptr.Deref(member.Spec.PreemptionPolicy, "") == v1.PreemptNever {
		return false
	}
	return r.fits(h, func(pod *v1.Pod) bool {
		return pod.Spec.SchedulerName != schedulerName || corev1helpers.PodPriority(pod) >= corev1helpers.PodPriority(member)
	})
}
