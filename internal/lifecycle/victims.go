package lifecycle

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// This file follows victims from their choice to their eviction.

// recentVictims are the pods that have been chosen as victims, until the watch has
// had time to show them terminating. Other searches count on their room, and do not evict them again.
type recentVictims struct {
	// serials has the Preempt that each pod was last chosen for.
	serials    map[types.UID]int
	lastSerial int
	// evicted is in the order of time.
	evicted []evictedVictims
}

type evictedVictims struct {
	Preempt
	at time.Time
}

// add returns the serial of the victims' Preempt.
func (r *recentVictims) add(victims []preemption.Victim) int {
	if r.serials == nil {
		r.serials = map[types.UID]int{}
	}
	r.lastSerial++
	for _, v := range victims {
		r.serials[v.UID] = r.lastSerial
	}
	return r.lastSerial
}

func (r *recentVictims) forget(p Preempt) {
	for _, v := range p.Victims {
		if r.serials[v.UID] == p.serial {
			delete(r.serials, v.UID)
		}
	}
}

func (r *recentVictims) forgetLater(now time.Time, p Preempt) {
	r.evicted = append(r.evicted, evictedVictims{p, now})
}

func (r *recentVictims) expire(now time.Time) {
	for len(r.evicted) > 0 && now.Sub(r.evicted[0].at) >= preemption.TerminationSlack {
		r.forget(r.evicted[0].Preempt)
		r.evicted[0] = evictedVictims{} // The array would keep the pods in memory.
		r.evicted = r.evicted[1:]
	}
}

// IsVictim reports whether a pod has just been evicted, or is about to be.
func (m *Machine) IsVictim(pod types.UID) bool { return m.victims.serials[pod] != 0 }

// Wants reports whether the victims of a Preempt are still needed.
func (m *Machine) Wants(p Preempt) bool {
	g := m.evicting(p)
	return g != nil && !g.room.eviction.cancelled && g.room.preemption != nil && !g.room.preemption.starting
}

// evicting returns the gang of a Preempt, or nil if that has stopped needing room since.
func (m *Machine) evicting(p Preempt) *gangState {
	if g := m.gangs[p.Gang]; g != nil && g.room.eviction != nil && g.room.eviction.serial == p.serial {
		return g
	}
	return nil
}

func (e PreemptionEnded) apply(m *Machine) {
	if g := m.evicting(e.Preempt); g != nil {
		m.endEviction(g, e)
	}
	if e.Evicted {
		m.victims.forgetLater(m.now, e.Preempt)
		m.announceLosses(e.Victims)
		return
	}
	m.victims.forget(e.Preempt)
	// Every gang that counted on these pods chooses again. It will count on those that did go.
	spared := sets.New[types.UID]()
	for _, v := range e.Victims {
		spared.Insert(v.UID)
	}
	for _, g := range m.oldestFirst() {
		if p := g.room.preemption; p != nil {
			if room, changed := p.room.Without(spared); changed {
				p.room, p.prospect = &room, insufficient
				m.recheckRoom(g)
			}
		}
	}
}

func (m *Machine) endEviction(g *gangState, e PreemptionEnded) {
	r := &g.room
	if p := r.preemption; p != nil && e.Evicted {
		p.evicted = true
		p.expectTermination(m.now)
	}
	if len(e.Refused) > 0 {
		r.unevictable, r.unevictableUntil = r.unevictable.Union(sets.New(e.Refused...)), m.now.Add(refusalPeriod)
	}
	if r.eviction.cancelled {
		m.recheckRoom(g)
	}
	r.eviction = nil
	m.touch(g)
}

func (m *Machine) announcePreemption(g *gangState, victims []preemption.Victim) {
	reason, verb := ReasonEvictingVictims, "evicts"
	if m.args.Preemption.Mode == config.Report {
		reason, verb = ReasonWouldPreempt, "would evict"
	}
	message := fmt.Sprintf("Gang %s %s %s %s%s.", g.id, verb, gang.Quantify(len(victims), "pod"), kindOf(victims), namesOf(victims, g.id.Namespace))
	m.emit(Announce{Gang: g.id, Member: g.room.member, Type: v1.EventTypeNormal, Reason: reason, Message: message, Victims: len(victims)})
}

// announceLosses tells each gang, and each controller of pods without one. The Events of the victims themselves are hard to find once those are gone.
func (m *Machine) announceLosses(victims []preemption.Victim) {
	var losers []gang.ID
	lost := map[gang.ID][]preemption.Victim{}
	for _, v := range victims {
		id := v.Gang
		if owner := metav1.GetControllerOfNoCopy(v.Pod); id == (gang.ID{}) && owner != nil {
			id.Ref = gang.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: v.Namespace, Name: owner.Name, UID: owner.UID}
		}
		if id.Name == "" {
			continue
		}
		if lost[id] = append(lost[id], v); len(lost[id]) == 1 {
			losers = append(losers, id)
		}
	}
	for _, id := range losers {
		first := lost[id][0]
		message := LossPrefix(id, first.Gang == id) + gang.Quantify(len(lost[id]), "pod") + ". " + first.Why
		m.emit(Announce{Gang: id, Member: first.Pod, Type: v1.EventTypeWarning, Reason: ReasonPodsPreempted, Message: message})
	}
}

// LossPrefix begins the Event in which a gang, or else the controller of some pods, is told that those were preempted.
func LossPrefix(id gang.ID, isGang bool) string {
	if isGang {
		return "Gang " + id.String() + " lost "
	}
	return fmt.Sprintf("%.63s %.253q lost ", id.Kind, id.Name)
}

func kindOf(victims []preemption.Victim) string {
	switch {
	case !slices.ContainsFunc(victims, func(v preemption.Victim) bool { return v.Overdue }):
		return "of lower priority"
	case !slices.ContainsFunc(victims, func(v preemption.Victim) bool { return !v.Overdue }):
		return "of overdue backfill"
	}
	return "of lower priority or overdue backfill"
}

// namesOf lists the victims that a reader in a namespace may know of.
func namesOf(victims []preemption.Victim, namespace string) string {
	var names []string
	for _, v := range victims {
		if v.Namespace == namespace {
			names = append(names, v.Name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case len(victims):
		return ": " + gang.Abridge(names)
	}
	return ", among them " + gang.Abridge(names)
}
