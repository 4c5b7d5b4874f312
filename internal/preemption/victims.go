package preemption

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/internal/backfill"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Progress is what a gang has done so far to preempt.
type Progress struct {
	// Room, unless nil, is what is being freed for it.
	Room *Room
	// Recheck is set when something has happened that may have spoilt the Room.
	Recheck bool
	// Unevictable are pods whose eviction the API server has refused.
	Unevictable sets.Set[types.UID]
}

// Result is the room that evictions can free.
type Result struct {
	// Room is nil if no eviction helps.
	Room *Room
	// Continues is set when the pods that the gang already waits for are still enough.
	Continues bool
	// Victims are the pods to evict.
	Victims []Victim
	// Starting are gangs of a lower priority that are starting in the Room. They must stop first, so there are no Victims yet.
	Starting []gang.ID
	// Spared may say why there is no Room.
	Spared Spared

	// These say what has become of the earlier Room, if it does not continue.
	// StillLeaving is set while any pod that it waits for is there, and Late if one of those should have gone.
	StillLeaving, Late bool
	// Entered is set if other pods have come to its nodes, and Taken if such pods may take the next room too.
	Entered, Taken bool

	// NextChange, unless zero, is when time alone may change the result: backfill becomes overdue, a protection ends, or an awaited pod becomes late.
	NextChange time.Time
}

// Victim is a pod that is to make room.
type Victim struct {
	*v1.Pod
	// Gang is zero for a pod without one.
	Gang gang.ID
	// Why is the message for the pod's user.
	Why string
	// Grace, unless zero, is the most time that it gets to terminate.
	Grace time.Duration
	// Overdue is set if it goes as overdue backfill.
	Overdue bool
	// Budgeted is set if it may go only as its disruption budget allows.
	Budgeted bool
}

// FindVictims checks the room that is being freed for a gang. If there is none, or it will not do, it chooses anew.
func FindVictims(cluster Cluster, r Request, progress Progress) (Result, error) {
	search := &victimSearch{Request: r, Progress: progress, cluster: cluster, late: sets.New[types.UID]()}
	earlier := progress.Room
	if earlier == nil {
		return search.run()
	}
	remaining := earlier.remaining(cluster)
	for _, p := range remaining {
		if from := earlier.lateFrom(p); !search.noteChange(from) && !from.IsZero() {
			search.late.Insert(p.UID)
		}
	}
	if len(search.late) == 0 {
		if room, err := search.continuing(remaining); room != nil || err != nil {
			return Result{Room: room, Continues: true, NextChange: search.nextChange}, err
		}
	}

	result, err := search.run()
	newcomers := earlier.newcomers(cluster)
	// A pod of ours with a higher priority was entitled to the room.
	isIntruder := func(p *Pod) bool { return !p.Ours || p.priority() <= r.Rank.Priority }
	result.StillLeaving, result.Late, result.Entered = len(remaining) > 0, len(search.late) > 0, len(newcomers) > 0
	result.Taken = slices.ContainsFunc(newcomers, isIntruder) || earlier.hasReplacementAmong(result.Victims)
	return result, err
}

// victimSearch is one choice of victims.
type victimSearch struct {
	Request
	Progress
	cluster Cluster
	// bound holds the bound members of each gang that is starting.
	bound map[gang.ID]sets.Set[types.UID]
	// late are the pods that the earlier Room waits for, and that should have gone.
	late       sets.Set[types.UID]
	nextChange time.Time
}

// noteChange reports whether a time is still to come, and if so keeps it for the Result.
func (s *victimSearch) noteChange(t time.Time) bool {
	if !t.After(s.Now) {
		return false
	}
	if s.nextChange.IsZero() || t.Before(s.nextChange) {
		s.nextChange = t
	}
	return true
}

// continuing returns the earlier Room if the gang can still start once the remaining pods have gone, and else nil.
// After the last, it may still have to wait for their devices.
func (s *victimSearch) continuing(remaining []*Pod) (*Room, error) {
	if !s.Recheck && len(remaining) > 0 {
		return s.Room, nil
	}
	plan, err := planWithout(s.cluster, remaining)
	if plan == nil || err != nil {
		return nil, err
	}
	return s.Room.withPlan(s.cluster, plan), nil
}

func (s *victimSearch) run() (result Result, err error) {
	s.EvictsLower = s.EvictsLower && !s.cluster.NoneBelow(s.Rank.Priority)
	if !s.Evicts() {
		return Result{NextChange: s.nextChange}, nil
	}
	pods := s.cluster.Pods(nil, func(pod *v1.Pod) bool {
		lower := s.EvictsLower && corev1helpers.PodPriority(pod) < s.Rank.Priority
		return lower || pod.DeletionTimestamp != nil || s.EvictsOverdue && !backfill.Deadline(pod).IsZero()
	})
	for _, p := range pods {
		if s.noteChange(s.overdueFrom(p)); s.outranks(p) {
			s.noteChange(s.NotBefore)
			s.noteChange(s.youngUntil(p))
		}
	}
	s.drawForVictimsInFlight(pods)
	result.NextChange = s.nextChange
	var plan []*v1.Pod
	var chosen []*Pod
	if candidates := s.candidates(slices.Clone(pods)); s.justifiesHold(candidates) {
		if plan, chosen, err = s.cheapest(candidates); err != nil {
			return result, err
		}
	}
	if plan == nil || !s.justifiesHold(chosen) {
		result.Spared, err = s.spared(pods)
		return result, err
	}
	victims := s.victimsAmong(chosen)
	if result.Spared.Budgets = s.brokenBudgets(victims); result.Spared.Budgets != nil {
		return result, nil
	}

	result.Starting = s.startingAmong(chosen)
	room := Room{Chosen: s.Now}
	if s.Room != nil {
		room.Plan = s.Room.Plan
	}
	for _, p := range chosen {
		if len(result.Starting) == 0 || s.terminationOf(p) == leaving {
			room.Awaited = append(room.Awaited, p.Pod)
		}
	}
	if len(result.Starting) == 0 {
		result.Victims = victims
	}
	result.Room = room.withPlan(s.cluster, plan)
	return result, nil
}

// justifiesHold reports whether the gang may have room held while it waits for some pods. Room that
// only its equals are leaving goes to the first in the queue, unless the gang has freed some already.
func (s *victimSearch) justifiesHold(pods []*Pod) bool {
	return slices.ContainsFunc(pods, s.mayEvict) || s.Room != nil && len(pods) > 0
}

// candidates keeps the pods that are leaving, or can be made to.
func (s *victimSearch) candidates(pods []*Pod) []*Pod {
	refused := func(pod *v1.Pod) bool { return s.Unevictable.Has(pod.UID) }
	return slices.DeleteFunc(pods, func(p *Pod) bool {
		switch termination := s.terminationOf(p); {
		case termination == stuck || s.late.Has(p.UID) && p.DeletionTimestamp != nil:
			return true
		case termination == leaving:
			return false
		case !s.mayEvict(p) || refused(p.Pod):
			return true
		}
		// An inseparable gang goes whole or not at all, unless it is overdue.
		goesWithGang := p.placedGang() != nil && p.placedGang().Inseparable && !s.isOverdue(p)
		return goesWithGang && len(s.Unevictable) > 0 && slices.ContainsFunc(p.placedGang().Pods, refused)
	})
}

// cheapest returns a plan, and the pods that must go for it.
func (s *victimSearch) cheapest(pods []*Pod) (plan []*v1.Pod, chosen []*Pod, err error) {
	dryRun, err := s.cluster.DryRun()
	if err != nil {
		return nil, nil, err
	}
	podOf := make(map[*contention.Candidate]*Pod, len(pods))
	describe := func(p *Pod, c *contention.Candidate) {
		podOf[c] = p
		if c.Leaving = s.terminationOf(p) == leaving || s.isOnlyAssumed(p); c.Leaving {
			return
		}
		c.Priority, c.Started, c.Budgets = p.priority(), gangindex.StartTime(p.Pod), s.cluster.Budgets(p.Pod)
		if p.placedGang() != nil {
			c.Gang, c.Margins = &p.placedGang().Stages()[0].Gang, p.Margins
		}
	}
	plan, err = s.choose(dryRun, pods, describe, func(whatIf contention.WhatIf, problem contention.VictimProblem) bool {
		gone, found := contention.Preempt(whatIf, problem)
		for _, c := range gone {
			chosen = append(chosen, podOf[c])
		}
		return found
	})
	return plan, chosen, err
}

// isOnlyAssumed reports whether a pod is an unbound member of a gang that is starting. Stopping it loses no work.
func (s *victimSearch) isOnlyAssumed(p *Pod) bool {
	if p.placedGang() == nil || !p.placedGang().Starting {
		return false
	}
	if s.bound == nil {
		s.bound = map[gang.ID]sets.Set[types.UID]{}
	}
	if s.bound[p.placedGang().ID] == nil {
		s.bound[p.placedGang().ID] = uidsOf(p.placedGang().Pods)
	}
	return !s.bound[p.placedGang().ID].Has(p.UID)
}

// startingAmong returns the gangs that would go on binding members while others are evicted.
func (s *victimSearch) startingAmong(chosen []*Pod) (starting []gang.ID) {
	for _, p := range chosen {
		if p.placedGang() == nil || s.terminationOf(p) != staying {
			continue
		}
		for _, stage := range p.placedGang().Stages() {
			if stage.Starting && !slices.Contains(starting, stage.ID) {
				starting = append(starting, stage.ID)
			}
		}
	}
	return starting
}

func (s *victimSearch) victimsAmong(chosen []*Pod) (victims []Victim) {
	listed := sets.New[types.UID]()
	for _, p := range chosen {
		if s.terminationOf(p) == leaving || listed.Has(p.UID) {
			continue
		}
		for _, pod := range s.withDependents(p) {
			// Overdue backfill goes even if one of its siblings cannot.
			if !listed.Has(pod.UID) && !s.Unevictable.Has(pod.UID) {
				listed.Insert(pod.UID)
				victim := s.victim(pod, s.isOverdue(p))
				if p.placedGang() != nil {
					victim.Gang = p.placedGang().ID
				}
				victims = append(victims, victim)
			}
		}
	}
	return victims
}

// withDependents returns a pod, and the members that are of no use without it.
func (s *victimSearch) withDependents(p *Pod) []*v1.Pod {
	pods := []*v1.Pod{p.Pod}
	if p.placedGang() == nil || !p.placedGang().Inseparable {
		return pods
	}
	sparesForeign := p.placedGang().Foreign && !s.Args.Preemption.OtherSchedulers
	for _, pod := range p.placedGang().Pods {
		if !sparesForeign || pod.Spec.SchedulerName == p.Spec.SchedulerName {
			pods = append(pods, pod)
		}
	}
	return pods
}

// victim tells a pod who takes its room. Names stay within their namespace.
func (s *victimSearch) victim(pod *v1.Pod, overdue bool) Victim {
	who := fmt.Sprintf("gang %s", s.Gang)
	switch {
	case pod.Namespace != s.Gang.Namespace:
		who = fmt.Sprintf("the gang of pod %s in another namespace", s.Member)
	case s.Plain:
		who = "pod " + s.Gang.Name
	}
	v := Victim{Pod: pod, Overdue: overdue, Budgeted: len(s.strictBudgets(pod)) > 0, Why: fmt.Sprintf("Preempted by %s, which has priority %d.", who, s.Rank.Priority)}
	if overdue {
		v.Why = fmt.Sprintf("Preempted as backfill that has outstayed its declared runtime, in room that is reserved for %s.", who)
	}
	// Backfill must be gone in time, whatever it is evicted for.
	if deadline := backfill.Deadline(pod); !deadline.IsZero() || overdue {
		overstay := s.Args.Reservation.Overstay
		v.Grace = max(deadline.Add(overstay).Sub(s.Now), 0) + overstay
	}
	return v
}
