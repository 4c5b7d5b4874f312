package arbiter

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/roster"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/whatif"
)

const (
	// lingering is how long after its grace period a pod is still expected to go.
	lingering = time.Minute
	// trialWork is the nodes and members that the plans for one choice may look at in all.
	trialWork = 200_000
	minTrials = 32
)

// tenant is a pod on a node of the snapshot.
type tenant struct {
	roster.Resident
	*v1.Pod
	info fwk.PodInfo
	node int
	// leaving is set for a pod that is terminating or has been chosen to, and stuck if its
	// room will not be free even so: it takes too long, or will be kept for its replacement.
	leaving, stuck bool
	// promise, unless zero, is the end for which it was let into a reservation.
	promise time.Time
}

// census returns the pods that pass a test, which has to be quick.
func (a *Arbiter) census(c Claimant, nodes []fwk.NodeInfo, include func(*v1.Pod) bool) []*tenant {
	var tenants []*tenant
	var pods []*v1.Pod
	for i, node := range nodes {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); include(pod) {
				tenants, pods = append(tenants, &tenant{Pod: pod, info: info, node: i, promise: evict.PromisedEnd(pod)}), append(pods, pod)
			}
		}
	}
	if len(pods) == 0 {
		return nil
	}
	residents := a.Scheduler.Residents(pods)
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, t := range tenants {
		t.Resident, t.leaving = residents[i], t.DeletionTimestamp != nil || a.doomed.Has(t.UID)
		switch {
		case t.DeletionTimestamp == nil:
		case a.overstays(c, t) && time.Until(t.DeletionTimestamp.Time) > a.Args.Reservation.Overstay+time.Second:
			t.leaving = a.doomed.Has(t.UID) // Else it is deleted again, with less grace than it has given itself.
		default:
			kept := a.Args.Repair.Mode == config.Enabled && t.Ours && !roster.Preempted(t.Pod) &&
				t.Crew != nil && t.Crew.Short && t.Crew.ID != c.Gang && t.Crew.Priority >= c.Rank.Priority
			t.stuck = kept || time.Since(t.DeletionTimestamp.Time) > lingering
		}
	}
	return tenants
}

func (t *tenant) priority() int32 {
	if own := corev1helpers.PodPriority(t.Pod); t.Crew == nil || own > t.Crew.Priority {
		return own
	}
	return t.Crew.Priority
}

// ends returns the declared end, or zero. A promise holds whatever the pod says since.
func (t *tenant) ends() time.Time {
	if !t.promise.IsZero() {
		return t.promise
	}
	return t.Lifespan.End(roster.StartTime(t.Pod))
}

// mayEvict reports whether the policy lets a claimant have a tenant evicted.
func (a *Arbiter) mayEvict(c Claimant, t *tenant) bool {
	foreign := !t.Ours || t.Crew != nil && t.Crew.Inseparable && t.Crew.Foreign
	spared := IsDaemon(t.Pod) || foreign && !a.Args.Preemption.OtherSchedulers
	return a.overstays(c, t) || c.lesser && t.priority() < c.Rank.Priority && !spared
}

// overstays knows no exception, since a pod's user could arrange for any.
func (a *Arbiter) overstays(c Claimant, t *tenant) bool {
	overdue := a.overdue(c, t)
	return !overdue.IsZero() && !overdue.After(time.Now())
}

// overdue returns from when a claimant may have a tenant evicted for overstaying, or zero.
func (a *Arbiter) overdue(c Claimant, t *tenant) time.Time {
	if !c.overstayers || t.promise.IsZero() || t.priority() > c.Rank.Priority || t.Crew != nil && t.Crew.ID == c.Gang {
		return time.Time{}
	}
	return t.promise.Add(a.Args.Reservation.Overstay)
}

// IsDaemon reports whether a DaemonSet or a kubelet would put the pod back on the same node.
func IsDaemon(pod *v1.Pod) bool {
	_, static := pod.Annotations[v1.MirrorPodAnnotationKey]
	return static || sources.ControllerOf(pod).Kind == "DaemonSet"
}

// warrant lets even a gang that never preempts have back the room that it has lent.
func (a *Arbiter) warrant(c Claimant, reserves bool) warrant {
	if a.Args.Preemption.Mode == config.Disabled {
		return warrant{}
	}
	polite := c.Tally.Declaration.Priority.NeverPreempts || slices.ContainsFunc(c.Pending, func(pod *v1.Pod) bool {
		return ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever
	})
	return warrant{lesser: !polite, overstayers: reserves && a.Args.Reservation.Mode == config.Enabled}
}

// hearing is a contest on the snapshot, from which the tenants can be taken on trial.
type hearing struct {
	*whatif.Vacancy
	contention.Contest
	tenants map[*contention.Occupant]*tenant
}

// hear lets decide choose among tenants, each described to it by describe.
func (a *Arbiter) hear(ctx context.Context, c Claimant, tenants []*tenant, describe func(*tenant, *contention.Occupant), decide func(*hearing)) (err error) {
	vacancy, err := a.Planner.Vacate(ctx, c.Request)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, vacancy.Close()) }()
	h := &hearing{Vacancy: vacancy, tenants: map[*contention.Occupant]*tenant{}, Contest: contention.Contest{
		Problem: vacancy.Problem, Now: time.Now(), Trials: max(trialWork/(len(vacancy.Problem.Nodes)+10*len(c.Pending)), minTrials),
	}}
	for _, t := range tenants {
		o := vacancy.Occupant(t.node, t.info)
		o.Leaving, h.tenants[o] = t.leaving, t
		describe(t, o)
		h.Occupants = append(h.Occupants, o)
	}
	decide(h)
	return nil
}
