package preemption

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Spared is what protects the pods whose eviction would let a gang start. It is zero if there are no such pods.
type Spared struct {
	// Delayed is set if the gang is still within preemption.delay.
	Delayed bool
	// Young is the work that is within preemption.minRuntime, the last of it Until then.
	Young []gang.ID
	Until time.Time
	// Budgets would be broken. They have only a namespace and a name.
	Budgets []gang.ID
}

// protectedUntil returns when the delay and the pod's minimum runtime have both passed.
func (r *Request) protectedUntil(p *Pod) time.Time {
	if r.unprotected {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{r.NotBefore, r.youngUntil(p)}, time.Time.Compare)
}

// youngUntil counts from the start of a pod's gang, so that a replacement does not prolong it.
func (r *Request) youngUntil(p *Pod) time.Time {
	started := gangindex.StartTimeAt(p.Pod, r.Now)
	if p.placedGang() != nil {
		started = p.placedGang().Started
	}
	if r.Args.Preemption.MinRuntime == 0 || started.IsZero() {
		return time.Time{}
	}
	// The API drops the fraction of a second.
	return started.Add(r.Args.Preemption.MinRuntime + time.Second)
}

// spared searches again without the protections that end with time.
func (s *victimSearch) spared(pods []*Pod) (spared Spared, err error) {
	isProtected := func(p *Pod) bool { return s.outranks(p) && !s.mayEvict(p) }
	if !slices.ContainsFunc(pods, isProtected) {
		return Spared{}, nil
	}
	lifted := *s
	lifted.unprotected = true
	_, chosen, err := lifted.cheapest(lifted.candidates(pods))
	for _, p := range chosen {
		if !isProtected(p) || s.terminationOf(p) != staying {
			continue
		}
		spared.Delayed = s.NotBefore.After(s.Now)
		if until := s.youngUntil(p); until.After(s.Now) {
			spared.Young, spared.Until = append(spared.Young, workOf(p)), slices.MaxFunc([]time.Time{until, spared.Until}, time.Time.Compare)
		}
	}
	spared.Young, spared.Budgets = sorted(spared.Young), s.brokenBudgets(lifted.victimsAmong(chosen))
	return spared, err
}

func workOf(p *Pod) gang.ID {
	if p.placedGang() != nil {
		return p.placedGang().ID
	}
	return gang.ID{Ref: gang.Ref{Kind: "Pod", Namespace: p.Namespace, Name: p.Name}}
}

// brokenBudgets returns those that do not allow all of some victims to go, if budgets are strict.
func (s *victimSearch) brokenBudgets(victims []Victim) (broken []gang.ID) {
	drawn := map[*contention.Allowance]int{}
	for _, v := range victims {
		for _, budget := range s.strictBudgets(v.Pod) {
			if drawn[budget]++; drawn[budget] > budget.Left {
				broken = append(broken, gang.ID{Ref: gang.Ref{Namespace: v.Namespace, Name: s.cluster.BudgetName(budget)}})
			}
		}
	}
	return sorted(broken)
}

// drawForVictimsInFlight counts those of other preemptors, of which the budgets' status does not know yet.
func (s *victimSearch) drawForVictimsInFlight(pods []*Pod) {
	for _, p := range pods {
		if p.Evicted {
			for _, budget := range s.strictBudgets(p.Pod) {
				budget.Left--
			}
		}
	}
}

func (s *victimSearch) strictBudgets(pod *v1.Pod) []*contention.Allowance {
	if s.Args.Preemption.DisruptionBudgets != config.BudgetsStrict || pod.DeletionTimestamp != nil {
		return nil
	}
	return s.cluster.Budgets(pod)
}

// sorted keeps a message the same, whatever the order of the pods.
func sorted(ids []gang.ID) []gang.ID {
	slices.SortFunc(ids, func(a, b gang.ID) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(ids)
}
