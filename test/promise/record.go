package promise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	schedulerName = "muster"
	backfilled    = "muster.dev/Backfilled"
	// maxDoublings is of the delay between two rounds of repair.
	maxDoublings = 4
)

// Terms are the times that Muster is held to. Time under a fault does not count.
type Terms struct {
	// Repair is how long the configuration lets a gang stay partial: bindTimeout and repair.after.
	Repair time.Duration
	// Lag is how old Muster's view may be, and Slack how long it may take over what it should do at once.
	Lag, Slack time.Duration
}

// Figures say what a checker has seen.
type Figures struct {
	Bindings, Starts int
	// Victims are pods, and Repairs rounds.
	Victims, Overstayers, Repairs int
	// Collisions are bindings that overfilled a node together with another scheduler's pods.
	Collisions int
	// LongestPartial is the longest time for which a start was incomplete, faults included.
	LongestPartial time.Duration
}

// record judges a history of pods and nodes. Time is an argument.
type record struct {
	Terms
	pods  map[types.UID]*v1.Pod
	nodes map[string]*v1.Node
	gangs map[string]*life
	// served is when a pod of each priority last ceased to be pending.
	served map[int32]time.Time
	// faults is how many are under way, and healed when the last one ended.
	faults int
	healed time.Time

	figures  Figures
	breaches []string
}

func newRecord(terms Terms) *record {
	return &record{
		Terms: terms, pods: map[types.UID]*v1.Pod{}, nodes: map[string]*v1.Node{}, gangs: map[string]*life{}, served: map[int32]time.Time{},
	}
}

func (r *record) breach(format string, args ...any) {
	if breach := fmt.Sprintf(format, args...); !slices.Contains(r.breaches, breach) {
		r.breaches = append(r.breaches, breach)
	}
}

// calm returns for how long there has been no fault since a time.
func (r *record) calm(since, now time.Time) time.Duration {
	if r.faults > 0 {
		return 0
	}
	return now.Sub(latest(since, r.healed))
}

// change takes the next event of a watch, with nil for a pod that is gone.
func (r *record) change(uid types.UID, pod *v1.Pod, now time.Time) {
	old := r.pods[uid]
	if old != nil && pod != nil {
		switch {
		case old.Spec.NodeName == "" && pod.Spec.NodeName != "":
			r.judgeBinding(pod, now)
		case old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil:
			r.judgeEviction(pod, now)
		}
	}
	r.note(uid, pod, now)
}

// replace takes a list. The order of the changes since the last event is unknown, so it counts as a fault.
func (r *record) replace(pods map[types.UID]*v1.Pod, now time.Time) {
	if len(r.pods) > 0 {
		r.healed = now
	}
	for uid, pod := range pods {
		r.note(uid, pod, now)
	}
	for uid := range r.pods {
		if pods[uid] == nil {
			r.note(uid, nil, now)
		}
	}
	for name := range r.nodes {
		r.judgeNode(name, nil)
	}
}

func (r *record) note(uid types.UID, pod *v1.Pod, now time.Time) {
	old, known := r.pods[uid], pod
	r.pods[uid] = pod
	if pod == nil {
		delete(r.pods, uid)
		known = old
	}
	if pending(old) && !pending(pod) {
		r.served[corev1helpers.PodPriority(old)] = now
	}
	l := r.lifeOf(known)
	if l == nil {
		return
	}
	l.pods[uid] = pod
	if pod == nil {
		delete(l.pods, uid)
	}
	if alive(old) && !alive(pod) {
		l.lost, l.murky = now, l.murky || r.calm(time.Time{}, now) <= r.Lag
		if rejected := old.Spec.NodeName != "" && old.Status.StartTime == nil; rejected && l.running.IsZero() {
			l.whole = false
		}
	}
	whole, cut := l.whole, !l.whole && l.repairable()
	if short := l.recount(now); cut {
		r.figures.LongestPartial = max(r.figures.LongestPartial, short)
	}
	if l.whole && !whole {
		r.figures.Starts++
	}
}

// lifeOf returns nil for a pod without a mark.
func (r *record) lifeOf(pod *v1.Pod) *life {
	if pod == nil {
		return nil
	}
	g, marked := GangOf(pod)
	if !marked {
		return nil
	}
	return r.life(g)
}

func (r *record) life(g Gang) *life {
	if r.gangs[g.Name] == nil {
		r.gangs[g.Name] = &life{Gang: g, pods: map[types.UID]*v1.Pod{}}
	}
	return r.gangs[g.Name]
}

func (r *record) judgeBinding(pod *v1.Pod, now time.Time) {
	r.judgeNode(pod.Spec.NodeName, pod)
	l := r.lifeOf(pod)
	if l == nil {
		return
	}
	r.figures.Bindings++
	// A member may go while the bindings are on their way.
	if l.judged() && !l.complete && (l.flipped.IsZero() || r.calm(l.flipped, now) > r.Lag) {
		r.breach("all or nothing: pod %s was bound while gang %s had too few pods", pod.Name, l.Name)
	}
	for _, sibling := range l.in(placed) {
		here, there := r.nodes[pod.Spec.NodeName], r.nodes[sibling.Spec.NodeName]
		if l.judged() && here != nil && there != nil && here.Labels[l.Topology] != there.Labels[l.Topology] {
			r.breach("topology: gang %s is in two domains of %s", l.Name, l.Topology)
		}
	}
}

// judgeNode looks at a node with one more pod, unless that is nil.
func (r *record) judgeNode(name string, newcomer *v1.Pod) {
	if r.nodes[name] == nil {
		return
	}
	all, ours := roomOf(r.nodes[name]), roomOf(r.nodes[name])
	for uid, pod := range r.pods {
		if newcomer != nil && uid == newcomer.UID {
			pod = newcomer
		}
		if takesRoom(pod) && pod.Spec.NodeName == name {
			all.take(pod)
			if pod.Spec.SchedulerName == schedulerName {
				ours.take(pod)
			}
		}
	}
	switch {
	case ours.overdrawn():
		r.breach("overcommit: Muster's own pods ask for more than node %s has", name)
	case all.overdrawn() && newcomer != nil:
		r.figures.Collisions++
	}
}

func (r *record) judgeEviction(pod *v1.Pod, now time.Time) {
	l := r.lifeOf(pod)
	switch condition(pod, v1.DisruptionTarget).Reason {
	case v1.PodReasonPreemptionByScheduler:
		r.figures.Victims++
		switch priority := corev1helpers.PodPriority(pod); {
		case pod.Spec.SchedulerName != schedulerName:
			r.breach("eviction: pod %s of another scheduler was preempted", pod.Name)
		case l != nil && slices.ContainsFunc(l.in(takesRoom), func(p *v1.Pod) bool { return overstays(p, now) }):
			r.figures.Overstayers++
		case !r.wanted(priority, now):
			r.breach("eviction in vain: pod %s was preempted while nothing of a higher priority waited", pod.Name)
		}
	case "EvictionByEvictionAPI":
		if l == nil || l.repairing {
			return
		}
		l.repairing, l.repairs, r.figures.Repairs = true, l.repairs+1, r.figures.Repairs+1
		switch {
		case len(l.in(placed)) >= l.Min:
			r.breach("eviction in vain: gang %s was repaired while it had its minimum", l.Name)
		case l.ran && !l.Inseparable:
			r.breach("eviction in vain: gang %s was repaired although it had run, and its disruption is not all", l.Name)
		case r.unprovoked(l):
			r.breach("all or nothing: gang %s was started in part, with no fault to cause it", l.Name)
		}
	}
}

// overstays reads the time with which the message of a backfilled pod ends.
func overstays(pod *v1.Pod, now time.Time) bool {
	c := condition(pod, backfilled)
	end, err := time.Parse(time.RFC3339, c.Message[strings.LastIndex(c.Message, " ")+1:])
	return c.Status == v1.ConditionTrue && err == nil && now.After(end)
}

// wanted reports whether Muster may believe that a pod above a priority is pending.
func (r *record) wanted(priority int32, now time.Time) bool {
	for _, pod := range r.pods {
		if pending(pod) && corev1helpers.PodPriority(pod) > priority {
			return true
		}
	}
	for higher, served := range r.served {
		if higher > priority && r.calm(served, now) <= r.Lag {
			return true
		}
	}
	return false
}

// unprovoked reports whether a gang's start is incomplete although nothing has gone wrong around it.
func (r *record) unprovoked(l *life) bool {
	return l.judged() && !l.whole && !l.began.IsZero() && r.calm(l.lost, l.began) > r.Lag
}

// tick judges what time alone makes a breach.
func (r *record) tick(now time.Time) {
	for _, l := range r.gangs {
		if r.unprovoked(l) && now.Sub(l.began) > r.Slack {
			r.breach("all or nothing: gang %s was started in part, with no fault to cause it", l.Name)
		}
		if allowed := r.Repair<<min(l.repairs, maxDoublings) + r.Slack; l.repairable() && r.calm(latest(l.short, l.flipped, l.lost), now) > allowed {
			r.breach("repair: gang %s has been partial for more than %s", l.Name, allowed)
		}
	}
}
