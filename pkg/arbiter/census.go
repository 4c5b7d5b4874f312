package arbiter

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/roster"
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
}

// census returns the pods that pass a test, which has to be quick.
func (a *Arbiter) census(c Claimant, nodes []fwk.NodeInfo, include func(*v1.Pod) bool) []*tenant {
	var tenants []*tenant
	var pods []*v1.Pod
	for i, node := range nodes {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); include(pod) {
				tenants, pods = append(tenants, &tenant{Pod: pod, info: info, node: i}), append(pods, pod)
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
		if t.DeletionTimestamp != nil {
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

// mayEvict reports whether the policy lets a claimant have a tenant evicted.
func (a *Arbiter) mayEvict(c Claimant, t *tenant) bool {
	foreign := !t.Ours || t.Crew != nil && t.Crew.Inseparable && t.Crew.Foreign
	// A DaemonSet or a kubelet would put its pod back on the same node.
	_, static := t.Annotations[v1.MirrorPodAnnotationKey]
	daemon := static || len(t.OwnerReferences) > 0 && t.OwnerReferences[0].Kind == "DaemonSet"
	return t.priority() < c.Rank.Priority && !daemon && (!foreign || a.Args.Preemption.OtherSchedulers)
}

func (a *Arbiter) preempts(c Claimant) bool {
	for _, pod := range c.Pending {
		if policy := pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever {
			return false
		}
	}
	return a.Args.Preemption.Mode != config.Disabled && !c.Tally.Declaration.Priority.NeverPreempts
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
