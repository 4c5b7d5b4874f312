package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/preemption"
)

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
