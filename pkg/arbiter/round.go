package arbiter

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/util/taints"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/evict"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// refusalPeriod is how long a claimant passes over a pod whose eviction was refused.
const refusalPeriod = time.Minute

// round is one preemption. A gang gets only one for the same need.
type round struct {
	need int
	// awaited are the pods that must go, by node, and deadline is when they should have.
	awaited  map[string][]types.UID
	deadline time.Time
	// sites are the planned nodes as they were, and neighbours the pods that were on them.
	sites      map[string]*v1.Node
	neighbours sets.Set[types.UID]
	ruling     Ruling
}

func (a *Arbiter) beginRound(s *suit, c Claimant, chosen choice, nodes []fwk.NodeInfo) Ruling {
	r := newRound(c, chosen, nodes)
	a.mu.Lock()
	defer a.unlock()
	if !a.current(s) {
		return Ruling{}
	}
	s.round = r
	if n := len(chosen.victims); n > 0 {
		status.Preemptions.WithLabelValues(string(a.Args.Preemption.Mode)).Inc()
		status.Victims.WithLabelValues(string(a.Args.Preemption.Mode)).Add(float64(n))
		reason, verb := status.ReasonEvictingVictims, "evicts"
		if !a.enabled() {
			reason, verb = status.ReasonWouldPreempt, "would evict"
		}
		a.Herald.Announce(s.id, s.pod, v1.EventTypeNormal, reason, fmt.Sprintf("Gang %s %s %s %s%s.",
			s.id, verb, gang.Quantify(n, "pod"), chosen.grounds(), names(chosen.victims, s.id.Namespace)))
	}
	if !a.enabled() {
		return Ruling{}
	}
	a.book.Forget(s.id)
	a.hold(s, chosen.plan, &contention.Claim{Purpose: contention.Preemption, Gang: s.id, Rank: c.Rank})
	for _, victim := range chosen.victims {
		a.doomed.Insert(victim.UID)
	}
	go a.evict(s, r, a.sentence(c, chosen))
	return r.ruling
}

// grounds says which pods the victims are.
func (c choice) grounds() string {
	switch len(c.overstayers) {
	case 0:
		return "of lower priority"
	case len(c.victims):
		return "of overdue backfill"
	}
	return "of lower priority or overdue backfill"
}

func newRound(c Claimant, chosen choice, nodes []fwk.NodeInfo) *round {
	r := &round{need: c.Tally.Need, awaited: map[string][]types.UID{}, sites: map[string]*v1.Node{}, neighbours: sets.New[types.UID]()}
	r.ruling = Ruling{
		Preempting: true, Node: chosen.plan[0].Pod.Spec.NodeName,
		Note: "its room is held until the evicted pods in it have terminated",
	}
	var grace int64
	for _, t := range chosen.awaited {
		r.awaited[t.Spec.NodeName] = append(r.awaited[t.Spec.NodeName], t.UID)
		grace = max(grace, ptr.Deref(t.Spec.TerminationGracePeriodSeconds, 0))
	}
	r.deadline = time.Now().Add(time.Duration(min(grace, int64(longestGrace.Seconds())))*time.Second + lingering)

	planned := sets.New[string]()
	for _, pod := range chosen.plan {
		planned.Insert(pod.Pod.Spec.NodeName)
	}
	for _, node := range nodes {
		if name := node.Node().Name; planned.Has(name) {
			r.sites[name] = node.Node()
			for _, pod := range node.GetPods() {
				r.neighbours.Insert(pod.GetPod().UID)
			}
		}
	}
	return r
}

// longestGrace bounds how long room is held for victims that ask for much time.
const longestGrace = time.Hour

// names lists the victims that a reader in a namespace may know of.
func names(victims []*v1.Pod, namespace string) string {
	var list []string
	for _, pod := range victims {
		if pod.Namespace == namespace {
			list = append(list, pod.Name)
		}
	}
	switch len(list) {
	case 0:
		return ""
	case len(victims):
		return ": " + gang.Abridge(list)
	}
	return ", among them " + gang.Abridge(list)
}

func (a *Arbiter) evict(s *suit, r *round, victims []evict.Victim) {
	wanted := func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.current(s) && s.round == r
	}
	refusals, evicted := a.Evictor.Preempt(a.ctx, victims, wanted)
	forget := func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, victim := range victims {
			a.doomed.Delete(victim.UID)
		}
	}
	if evicted {
		time.AfterFunc(lingering, forget)
		return
	}
	forget()
	if len(refusals) > 0 {
		utilruntime.HandleErrorWithContext(a.ctx, refusals[0], "Could not preempt", "namespace", s.id.Namespace, "gang", s.id)
	}

	// The round is void, and so is any that counted on its victims. Whoever did go is counted on by the next.
	a.mu.Lock()
	defer a.unlock()
	if s.round == r {
		s.refusedUntil, s.unevictable = time.Now().Add(refusalPeriod), s.unevictable.Clone()
		for _, refusal := range refusals {
			s.unevictable.Insert(refusal.Pod.UID)
		}
	}
	for _, other := range a.suits {
		if other.round != nil && (other.round == r || slices.ContainsFunc(victims, other.round.awaits)) {
			other.round = nil
			a.release(other, contention.Preemption)
			a.wake(other)
		}
	}
}

func (r *round) awaits(pod evict.Victim) bool {
	return slices.Contains(r.awaited[pod.Spec.NodeName], pod.UID)
}

// followRound says what has become of a suit's round. It returns false if a new one may begin.
func (a *Arbiter) followRound(s *suit, c Claimant, nodes []fwk.NodeInfo) (_ Ruling, settled bool) {
	a.mu.Lock()
	r := s.round
	a.mu.Unlock()
	if r == nil {
		return Ruling{}, false
	}
	sites := slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return r.sites[node.Node().Name] == nil })
	tenants := a.census(c, sites, func(*v1.Pod) bool { return true })
	newcomer := func(t *tenant) bool { return !r.neighbours.Has(t.UID) }
	// Room that is lost to a higher priority, or with its node, makes a new need. Whatever else takes it may well take the next too.
	overtaken := !r.sound(sites) || slices.ContainsFunc(tenants, func(t *tenant) bool { return newcomer(t) && t.priority() > c.Rank.Priority })
	// The victims of other gangs on the same nodes can be in the way for as long as they last.
	taken := slices.ContainsFunc(tenants, newcomer) && !slices.ContainsFunc(tenants, func(t *tenant) bool { return t.leaving })
	pending, inTime := r.pending(nodes), time.Now().Before(r.deadline)

	a.mu.Lock()
	defer a.unlock()
	note := "the room that was freed for it has been taken"
	switch {
	case s.round != r || r.need != c.Tally.Need || a.enabled() && overtaken && !pending:
		s.round = nil
		a.release(s, contention.Preemption)
		return Ruling{}, false
	case !a.enabled():
		return Ruling{}, true
	case inTime && (pending || !taken):
		return r.ruling, true
	case pending:
		note = "pods that were evicted for it are still terminating"
	}
	a.release(s, contention.Preemption)
	r.deadline = time.Time{}
	return Ruling{Note: note + ", and no more pods are evicted"}, true
}

// pending reports whether any awaited pod is still there.
func (r *round) pending(nodes []fwk.NodeInfo) bool {
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool {
		return slices.ContainsFunc(r.awaited[node.Node().Name], func(pod types.UID) bool { return whatif.Hosts(node, pod) })
	})
}

// sound reports whether the planned nodes are all there, and none has been cordoned or tainted.
func (r *round) sound(sites []fwk.NodeInfo) bool {
	return len(sites) == len(r.sites) && !slices.ContainsFunc(sites, func(node fwk.NodeInfo) bool {
		is, was := node.Node().Spec, r.sites[node.Node().Name].Spec
		added, _ := taints.TaintSetDiff(is.Taints, was.Taints)
		return len(added) > 0 || is.Unschedulable && !was.Unschedulable
	})
}
