package promise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	schedulerName = "muster"
	backfilled    = "muster.dev/Backfilled"
	// maxDoublings is how often the delay between two rounds of repair doubles at most.
	maxDoublings = 4
)

// Terms are the times that Muster is held to. Time under a fault does not count.
type Terms struct {
	// Repair is how long the configuration lets a gang stay partial: bindTimeout and repair.after.
	Repair time.Duration
	// Lag is how old Muster's view may be, and Slack how long it may take over what it should do at once.
	Lag, Slack time.Duration
	// AnyOrder is set if gangs of one priority need not be served by their age.
	AnyOrder bool
}

// Figures say what a checker has seen.
type Figures struct {
	Bindings, Starts int
	// Allocations counts the times that a ResourceClaim got devices.
	Allocations int
	// Victims counts pods, and OverdueVictims those that were overdue backfill. Repairs counts rounds of eviction.
	Victims, OverdueVictims, Repairs int
	// Collisions are bindings that overfilled a node together with another scheduler's pods.
	Collisions int
	// LongestPartial is the longest time for which a start was incomplete, faults included.
	LongestPartial time.Duration
}

// record checks a history of pods, nodes and claims. Time is an argument.
type record struct {
	Terms
	pods  map[types.UID]*v1.Pod
	nodes map[string]*v1.Node
	gangs map[string]*gangHistory
	// claims are the ResourceClaims that have devices.
	claims map[types.UID]*resourcev1.ResourceClaim
	// lastPending is when a pod of each priority last ceased to be pending.
	lastPending map[int32]time.Time
	// faults is how many are under way, and faultEnded when the last one ended.
	faults     int
	faultEnded time.Time

	figures    Figures
	violations []string
}

func newRecord(terms Terms) *record {
	return &record{
		Terms: terms, pods: map[types.UID]*v1.Pod{}, nodes: map[string]*v1.Node{}, gangs: map[string]*gangHistory{}, lastPending: map[int32]time.Time{},
		claims: map[types.UID]*resourcev1.ResourceClaim{},
	}
}

func (r *record) violate(format string, args ...any) {
	if violation := fmt.Sprintf(format, args...); !slices.Contains(r.violations, violation) {
		r.violations = append(r.violations, violation)
	}
}

// faultFreeFor returns for how long there has been no fault since a time.
func (r *record) faultFreeFor(since, now time.Time) time.Duration {
	if r.faults > 0 {
		return 0
	}
	return now.Sub(latest(since, r.faultEnded))
}

// change takes the next event of a watch, with nil for a pod that is gone.
func (r *record) change(uid types.UID, pod *v1.Pod, now time.Time) {
	old := r.pods[uid]
	if old != nil && pod != nil {
		switch {
		case old.Spec.NodeName == "" && pod.Spec.NodeName != "":
			r.checkBinding(pod, now)
		case old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil:
			r.checkEviction(pod, now)
		}
	}
	r.update(uid, pod, now)
}

// replace takes a list. The order of the changes since the last event is unknown, so it counts as a fault.
func (r *record) replace(pods map[types.UID]*v1.Pod, now time.Time) {
	if len(r.pods) > 0 {
		r.faultEnded = now
	}
	for uid, pod := range pods {
		r.update(uid, pod, now)
	}
	for uid := range r.pods {
		if pods[uid] == nil {
			r.update(uid, nil, now)
		}
	}
	for name := range r.nodes {
		r.checkNode(name, nil)
	}
}

func (r *record) update(uid types.UID, pod *v1.Pod, now time.Time) {
	old, known := r.pods[uid], pod
	r.pods[uid] = pod
	if pod == nil {
		delete(r.pods, uid)
		known = old
	}
	if pending(old) && !pending(pod) {
		r.lastPending[corev1helpers.PodPriority(old)] = now
	}
	h := r.historyOf(known)
	if h == nil {
		return
	}
	h.pods[uid] = pod
	if pod == nil {
		delete(h.pods, uid)
	}
	if alive(old) && !alive(pod) {
		h.lost, h.lostUnderFault = now, h.lostUnderFault || r.faultFreeFor(time.Time{}, now) <= r.Lag
		if rejected := old.Spec.NodeName != "" && old.Status.StartTime == nil; rejected && h.running.IsZero() {
			h.hadMinimum = false
		}
	}
	hadMinimum, incompleteStart := h.hadMinimum, !h.hadMinimum && h.repairable()
	if partialFor := h.recount(now); incompleteStart {
		r.figures.LongestPartial = max(r.figures.LongestPartial, partialFor)
	}
	if h.hadMinimum && !hadMinimum {
		r.figures.Starts++
	}
}

// historyOf returns nil for a pod without a mark.
func (r *record) historyOf(pod *v1.Pod) *gangHistory {
	if pod == nil {
		return nil
	}
	g, marked := GangOf(pod)
	if !marked {
		return nil
	}
	return r.history(g)
}

func (r *record) history(g Gang) *gangHistory {
	if r.gangs[g.Name] == nil {
		r.gangs[g.Name] = &gangHistory{Gang: g, pods: map[types.UID]*v1.Pod{}}
	}
	return r.gangs[g.Name]
}

func (r *record) checkBinding(pod *v1.Pod, now time.Time) {
	r.checkNode(pod.Spec.NodeName, pod)
	h := r.historyOf(pod)
	if h == nil {
		return
	}
	r.figures.Bindings++
	// A member may go while the bindings are on their way.
	if h.checked() && !h.complete && (h.completeChanged.IsZero() || r.faultFreeFor(h.completeChanged, now) > r.Lag) {
		r.violate("all or nothing: pod %s was bound while gang %s had too few pods", pod.Name, h.Name)
	}
	for _, sibling := range h.in(placed) {
		here, there := r.nodes[pod.Spec.NodeName], r.nodes[sibling.Spec.NodeName]
		if h.checked() && here != nil && there != nil && here.Labels[h.Topology] != there.Labels[h.Topology] {
			r.violate("topology: gang %s is in two domains of %s", h.Name, h.Topology)
		}
	}
}

// checkNode looks at a node with one more pod, unless that is nil.
func (r *record) checkNode(name string, added *v1.Pod) {
	if r.nodes[name] == nil {
		return
	}
	all, ours := roomOf(r.nodes[name]), roomOf(r.nodes[name])
	for uid, pod := range r.pods {
		if added != nil && uid == added.UID {
			pod = added
		}
		if takesRoom(pod) && pod.Spec.NodeName == name {
			all.take(pod)
			if pod.Spec.SchedulerName == schedulerName {
				ours.take(pod)
			}
		}
	}
	switch {
	case ours.overcommitted():
		r.violate("overcommit: Muster's own pods ask for more than node %s has", name)
	case all.overcommitted() && added != nil:
		r.figures.Collisions++
	}
}

func (r *record) checkEviction(pod *v1.Pod, now time.Time) {
	h := r.historyOf(pod)
	switch condition(pod, v1.DisruptionTarget).Reason {
	case v1.PodReasonPreemptionByScheduler:
		r.figures.Victims++
		switch priority := corev1helpers.PodPriority(pod); {
		case pod.Spec.SchedulerName != schedulerName:
			r.violate("eviction: pod %s of another scheduler was preempted", pod.Name)
		case h != nil && slices.ContainsFunc(h.in(takesRoom), func(p *v1.Pod) bool { return overstays(p, now) }):
			r.figures.OverdueVictims++
		case !r.higherPending(priority, now):
			r.violate("eviction in vain: pod %s was preempted while nothing of a higher priority waited", pod.Name)
		}
	case "EvictionByEvictionAPI":
		if h == nil || h.repairing {
			return
		}
		h.repairing, h.repairs, r.figures.Repairs = true, h.repairs+1, r.figures.Repairs+1
		switch {
		case len(h.in(placed)) >= h.Min:
			r.violate("eviction in vain: gang %s was repaired while it had its minimum", h.Name)
		case h.ran && !h.Inseparable:
			r.violate("eviction in vain: gang %s was repaired although it had run, and its disruption is not all", h.Name)
		case r.partialWithoutFault(h):
			r.violate("all or nothing: gang %s was started in part, with no fault to cause it", h.Name)
		}
	}
}

// overstays reads the time with which the message of a backfilled pod ends.
func overstays(pod *v1.Pod, now time.Time) bool {
	c := condition(pod, backfilled)
	end, err := time.Parse(time.RFC3339, c.Message[strings.LastIndex(c.Message, " ")+1:])
	return c.Status == v1.ConditionTrue && err == nil && now.After(end)
}

// higherPending reports whether Muster may believe that a pod above a priority is pending.
func (r *record) higherPending(priority int32, now time.Time) bool {
	for _, pod := range r.pods {
		if pending(pod) && corev1helpers.PodPriority(pod) > priority {
			return true
		}
	}
	for higher, lastPending := range r.lastPending {
		if higher > priority && r.faultFreeFor(lastPending, now) <= r.Lag {
			return true
		}
	}
	return false
}

// partialWithoutFault reports whether a gang's start is incomplete although nothing has gone wrong around it.
func (r *record) partialWithoutFault(h *gangHistory) bool {
	return h.checked() && !h.hadMinimum && !h.began.IsZero() && r.faultFreeFor(h.lost, h.began) > r.Lag
}

// tick checks the promises that the passing of time alone can break.
func (r *record) tick(now time.Time) {
	for _, h := range r.gangs {
		if r.partialWithoutFault(h) && now.Sub(h.began) > r.Slack {
			r.violate("all or nothing: gang %s was started in part, with no fault to cause it", h.Name)
		}
		if allowed := r.Repair<<min(h.repairs, maxDoublings) + r.Slack; h.repairable() && r.faultFreeFor(latest(h.partialSince, h.completeChanged, h.lost), now) > allowed {
			r.violate("repair: gang %s has been partial for more than %s", h.Name, allowed)
		}
	}
}
