package arbiter

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/roster"
)

// A claimant looks again at lesser gangs that were starting: soon, and then ever less often.
const (
	firstLook = 100 * time.Millisecond
	lastLook  = 15 * time.Second
)

// choice is the pods that are to make room for a plan.
type choice struct {
	plan []*framework.PodInfo
	// awaited are all that must go, and victims those among them, or in their gangs, that are not leaving yet.
	awaited []*tenant
	victims []*v1.Pod
	// overstayers are the victims that go as overdue backfill.
	overstayers sets.Set[types.UID]
}

func (a *Arbiter) preempt(ctx context.Context, s *suit, c Claimant) (Ruling, error) {
	nodes, err := a.Planner.Nodes(c.Request)
	if err != nil {
		return Ruling{}, err
	}
	ruling, hadRound := a.followRound(s, c, nodes)
	if ruling.Preempting || hadRound && !a.enabled() {
		return ruling, nil
	}
	// Only overstayers go after the gang's one round.
	c.lesser = c.lesser && !hadRound && (a.NoneBelow == nil || !a.NoneBelow(c.Rank.Priority))
	chosen, err := a.pick(ctx, s, c, nodes)
	if err != nil || chosen.plan == nil {
		return ruling, err
	}
	return a.beginRound(s, c, chosen, nodes), nil
}

// pick returns a choice without a plan if no eviction helps.
func (a *Arbiter) pick(ctx context.Context, s *suit, c Claimant, nodes []fwk.NodeInfo) (choice, error) {
	if c.warrant == (warrant{}) {
		return choice{}, nil
	}
	tenants := a.candidates(s, c, a.census(c, nodes, func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil || c.lesser && corev1helpers.PodPriority(pod) < c.Rank.Priority ||
			c.overstayers && !evict.PromisedEnd(pod).IsZero()
	}))
	evictable := func(t *tenant) bool { return a.mayEvict(c, t) }
	if !slices.ContainsFunc(tenants, evictable) {
		return choice{}, nil
	}
	a.mu.Lock()
	unevictable := s.unevictable // It is replaced, never changed.
	a.mu.Unlock()
	chosen, err := a.choose(ctx, c, tenants, unevictable)
	// Room that equals are leaving is anyone's.
	if err != nil || !slices.ContainsFunc(chosen.awaited, evictable) {
		return choice{}, err
	}
	return chosen, nil
}

// candidates keeps the tenants that are leaving, or can be made to, and notes when others could.
func (a *Arbiter) candidates(s *suit, c Claimant, tenants []*tenant) []*tenant {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if now.After(s.refusedUntil) {
		s.unevictable = nil
	}
	s.overdue = time.Time{}
	unevictable := func(pod *v1.Pod) bool { return s.unevictable.Has(pod.UID) }
	return slices.DeleteFunc(tenants, func(t *tenant) bool {
		if overdue := a.overdue(c, t); overdue.After(now) && (s.overdue.IsZero() || overdue.Before(s.overdue)) {
			s.overdue = overdue
		}
		switch {
		case t.leaving:
			return t.stuck
		case !a.mayEvict(c, t) || unevictable(t.Pod):
			return true
		case t.Crew == nil || a.overstays(c, t):
			return false
		case t.Crew.Starting && now.After(s.lookAgain):
			s.interval = min(max(2*s.interval, firstLook), lastLook)
			s.lookAgain = now.Add(s.interval)
		}
		return t.Crew.Starting || len(s.unevictable) > 0 && t.Crew.Inseparable && slices.ContainsFunc(t.Crew.Pods, unevictable)
	})
}

func (a *Arbiter) choose(ctx context.Context, c Claimant, tenants []*tenant, unevictable sets.Set[types.UID]) (chosen choice, err error) {
	budgets := a.Evictor.Budgets()
	describe := func(t *tenant, o *contention.Occupant) {
		if t.leaving {
			return
		}
		o.Priority, o.Started, o.Budgets = t.priority(), roster.StartTime(t.Pod), budgets.Of(t.Pod)
		if t.Crew != nil {
			o.Gang, o.Margins = &t.Crew.Gang, t.Margins
		}
	}
	err = a.hear(ctx, c, tenants, describe, func(h *hearing) {
		gone, found := contention.Preempt(h.Vacancy, h.Contest)
		if !found {
			return
		}
		chosen.plan, chosen.overstayers = h.Plan, sets.New[types.UID]()
		listed := sets.New[types.UID]()
		for _, o := range gone {
			t := h.tenants[o]
			chosen.awaited = append(chosen.awaited, t)
			if t.leaving || listed.Has(t.UID) {
				continue
			}
			for _, pod := range a.goWith(t) {
				// A sibling that cannot go does not save an overstayer.
				if listed.Has(pod.UID) || unevictable.Has(pod.UID) {
					continue
				}
				listed.Insert(pod.UID)
				chosen.victims = append(chosen.victims, pod)
				if a.overstays(c, t) {
					chosen.overstayers.Insert(pod.UID)
				}
			}
		}
	})
	return chosen, err
}

// goWith returns a victim, and the members that are of no use without it.
func (a *Arbiter) goWith(t *tenant) []*v1.Pod {
	pods := []*v1.Pod{t.Pod}
	if t.Crew == nil || !t.Crew.Inseparable {
		return pods
	}
	spared := t.Crew.Foreign && !a.Args.Preemption.OtherSchedulers
	for _, pod := range t.Crew.Pods {
		if !spared || pod.Spec.SchedulerName == t.Spec.SchedulerName {
			pods = append(pods, pod)
		}
	}
	return pods
}

// sentence tells each victim who takes its room. Names stay within their namespace.
func (a *Arbiter) sentence(c Claimant, chosen choice) []evict.Victim {
	victims := make([]evict.Victim, len(chosen.victims))
	for i, pod := range chosen.victims {
		who := fmt.Sprintf("gang %s", c.Gang)
		switch {
		case pod.Namespace != c.Gang.Namespace:
			who = fmt.Sprintf("the gang of pod %s in another namespace", c.Pending[0].UID)
		case c.Plain:
			who = "pod " + c.Gang.Name
		}
		victims[i] = evict.Victim{Pod: pod, Why: fmt.Sprintf("Preempted by %s, which has priority %d.", who, c.Rank.Priority)}
		if chosen.overstayers.Has(pod.UID) {
			victims[i].Why = fmt.Sprintf("Preempted as backfill that has outstayed its declared runtime, in room that is reserved for %s.", who)
		}
		// Backfill must be gone in time, whatever it is evicted for.
		if end := evict.PromisedEnd(pod); !end.IsZero() || chosen.overstayers.Has(pod.UID) {
			overstay := a.Args.Reservation.Overstay
			victims[i].Grace = max(time.Until(end.Add(overstay)), 0) + overstay
		}
	}
	return victims
}

func (a *Arbiter) enabled() bool { return a.Args.Preemption.Mode == config.Enabled }
