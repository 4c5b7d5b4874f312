package v1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/apis/config"
)

// Queue configures the order in which waiting gangs of one priority are served.
type Queue struct {
	// Order is Age, the default, or Smallest, which serves the least accelerator time first.
	Order config.QueueOrder `json:"order,omitempty"`
	// MaxDelay is the wait after which a gang is served by age under Smallest. Defaults to 24h.
	MaxDelay *metav1.Duration `json:"maxDelay,omitempty"`
	// FairShare is Disabled, the default, or Enabled. The namespace that uses least of its share then goes first.
	FairShare config.Mode `json:"fairShare,omitempty"`
}

// Preemption configures the eviction of pods of lower priority.
type Preemption struct {
	// Mode is Enabled, Report or Disabled. Defaults to Enabled, as do the other modes.
	Mode config.Mode `json:"mode,omitempty"`
	// OtherSchedulers allows victims that another scheduler has placed. Their
	// replacements ignore holds, and may take the room back.
	OtherSchedulers bool `json:"otherSchedulers,omitempty"`
	// MinRuntime is how long after its gang's start a pod is spared. Defaults to 0s.
	MinRuntime metav1.Duration `json:"minRuntime,omitzero"`
	// Delay is how long a gang first waits for room to come by itself. Defaults to 0s.
	Delay metav1.Duration `json:"delay,omitzero"`
	// DisruptionBudgets is BestEffort, the default, or Strict, under which no PodDisruptionBudget is broken.
	DisruptionBudgets config.BudgetPolicy `json:"disruptionBudgets,omitempty"`
}

// Reservation configures the room that is saved for gangs that have waited long.
type Reservation struct {
	Mode config.Mode `json:"mode,omitempty"`
	// After is how long a gang waits before it gets a reservation, and again
	// after one has expired. Defaults to 5m.
	After *metav1.Duration `json:"after,omitempty"`
	// Patience is how long a reservation lasts without gaining room, once the ends that it waits for
	// have passed. It doubles each time that a gang has run out of it. Defaults to 30m.
	Patience *metav1.Duration `json:"patience,omitempty"`
	// Overstay is how long backfill may run past its declared end before it is
	// evicted, and the most that it then gets to terminate. Defaults to 1m.
	Overstay *metav1.Duration `json:"overstay,omitempty"`
	// Limit is how many gangs may have one at a time. Defaults to 2.
	Limit *int32 `json:"limit,omitempty"`
	// IncludeKueue lets gangs that Kueue has admitted have reservations, and keeps them out of those of others.
	IncludeKueue bool `json:"includeKueue,omitempty"`
}

// Repair configures what is done for gangs that are partly bound.
type Repair struct {
	Mode config.Mode `json:"mode,omitempty"`
	// After is how long such a gang may stay below its minimum before it is evicted,
	// and how long the room of a lost member is held. Defaults to 10m.
	After *metav1.Duration `json:"after,omitempty"`
}

func (r Reservation) deepCopy() Reservation {
	r.After, r.Patience, r.Overstay, r.Limit = clone(r.After), clone(r.Patience), clone(r.Overstay), clone(r.Limit)
	return r
}

func (a *MusterArgs) defaultContention() {
	for _, mode := range []*config.Mode{&a.Preemption.Mode, &a.Reservation.Mode, &a.Repair.Mode} {
		*mode = spelled(cmp.Or(*mode, config.Enabled), config.Modes)
	}
	a.Queue.Order = spelled(cmp.Or(a.Queue.Order, config.OrderByAge), config.QueueOrders)
	a.Queue.FairShare = spelled(cmp.Or(a.Queue.FairShare, config.Disabled), config.Modes)
	setDefault(&a.Queue.MaxDelay, metav1.Duration{Duration: 24 * time.Hour})
	a.Preemption.DisruptionBudgets = spelled(cmp.Or(a.Preemption.DisruptionBudgets, config.BudgetsBestEffort), config.BudgetPolicies)
	setDefault(&a.Reservation.After, metav1.Duration{Duration: 5 * time.Minute})
	setDefault(&a.Reservation.Patience, metav1.Duration{Duration: 30 * time.Minute})
	setDefault(&a.Reservation.Overstay, metav1.Duration{Duration: time.Minute})
	setDefault(&a.Reservation.Limit, 2)
	setDefault(&a.Repair.After, metav1.Duration{Duration: 10 * time.Minute})
}

func (a *MusterArgs) convertContentionTo(out *config.MusterArgs) {
	p, r := a.Preemption, a.Reservation
	out.Queue = config.Queue{Order: a.Queue.Order, MaxDelay: a.Queue.MaxDelay.Duration, FairShare: a.Queue.FairShare}
	out.Preemption = config.Preemption{
		Mode: p.Mode, OtherSchedulers: p.OtherSchedulers, MinRuntime: p.MinRuntime.Duration, Delay: p.Delay.Duration, DisruptionBudgets: p.DisruptionBudgets,
	}
	out.Reservation = config.Reservation{
		Mode: r.Mode, After: r.After.Duration, Patience: r.Patience.Duration, Overstay: r.Overstay.Duration,
		Limit: int(*r.Limit), IncludeKueue: r.IncludeKueue,
	}
	out.Repair = config.Repair{Mode: a.Repair.Mode, After: a.Repair.After.Duration}
}

func (a *MusterArgs) convertContentionFrom(in *config.MusterArgs) {
	p, r := in.Preemption, in.Reservation
	a.Queue = Queue{Order: in.Queue.Order, FairShare: in.Queue.FairShare}
	if in.Queue.MaxDelay != 0 { // A caller that knows nothing of the field leaves it zero.
		a.Queue.MaxDelay = &metav1.Duration{Duration: in.Queue.MaxDelay}
	}
	a.Preemption = Preemption{
		Mode: p.Mode, OtherSchedulers: p.OtherSchedulers,
		MinRuntime: metav1.Duration{Duration: p.MinRuntime}, Delay: metav1.Duration{Duration: p.Delay}, DisruptionBudgets: p.DisruptionBudgets,
	}
	a.Reservation = Reservation{
		Mode: r.Mode, After: &metav1.Duration{Duration: r.After}, Patience: &metav1.Duration{Duration: r.Patience},
		Overstay: &metav1.Duration{Duration: r.Overstay}, Limit: new(int32(r.Limit)), IncludeKueue: r.IncludeKueue,
	}
	a.Repair = Repair{Mode: in.Repair.Mode, After: &metav1.Duration{Duration: in.Repair.After}}
}
