package status

import (
	"strings"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// State is how far a gang has come.
type State string

// The states of a gang.
const (
	Waiting  State = "waiting"
	Starting State = "starting"
	// Partial gangs have members placed, but not their minimum.
	Partial State = "partial"
	Running State = "running"
)

// Condition is a gang's state, and why it has no more of its members placed.
type Condition struct {
	State  State
	Reason gang.Reason
}

// GangLabels are what the metric counts gangs by.
type GangLabels struct {
	Condition
	Phase lifecycle.Phase
}

// usualState returns the state of most gangs in a phase. Their series is always served, so that a sum over a state or a phase is never absent.
func usualState(phase lifecycle.Phase) State {
	switch phase {
	case lifecycle.Starting:
		return Starting
	case lifecycle.Degraded, lifecycle.Repairing:
		return Partial
	case lifecycle.Running:
		return Running
	}
	return Waiting
}

// phaseLabel spells a phase as the other labels' values are.
func phaseLabel(phase lifecycle.Phase) string {
	if phase == lifecycle.BackingOff {
		return "backing_off"
	}
	return strings.ToLower(string(phase))
}

// DegradedGang is a gang that is degraded, and the accelerators of its bound members.
type DegradedGang struct {
	degraded.Record
	Idle accelerator.Amounts
}

// Readings are taken at each scrape, on the leader alone.
type Readings struct {
	metrics.BaseStableCollector
	CountGangs func() map[GangLabels]int
	Holds      func() map[contention.Purpose]int
	HeldIdle   func() map[holds.Use]float64
	// Parked counts the members that wait outside the scheduling queue.
	Parked func() int
	// The rest may be nil. RentedIdle is the free accelerators on nodes that are kept for gangs that have not started.
	Degraded     func() []DegradedGang
	RentedIdle   func() accelerator.Amounts
	Placeholders func() int

	// Deprecated: Set CountGangs, which has the phases too.
	Gangs func() map[Condition]int
}

func describe(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc(subsystem+"_"+name, help, labels, nil, metrics.ALPHA, "")
}

var (
	gangs    = describe("gangs", "Gangs by state (waiting, starting, partial or running), by the reason of their wait, and by phase.", "state", "reason", "phase")
	held     = describe("holds", "Members for which room is held"+purposeHelp, "purpose")
	heldIdle = describe("held_idle_resources", "Free room that is held for gangs, in cores, bytes or pieces"+purposeHelp, "purpose", "resource")
	parked   = describe("parked_pods", "Pending members that are outside the scheduling queue until their gang needs them.")

	rentedIdle   = describe("rented_idle_accelerators", "Free accelerators on nodes that the autoscaler must keep for gangs that have not started, by resource or DeviceClass.", "resource")
	placeholders = describe("placeholder_pods", "Pods that ask the autoscaler for nodes on behalf of gangs.")

	degradedGangs = describe("degraded_gangs", "Gangs that have members bound but have lost their minimum, or never reached it, by cause.", "cause")
	degradedTime  = describe("degraded_longest_seconds", "The longest time for which one of the degraded gangs has been so, by cause.", "cause")
	degradedIdle  = describe("degraded_idle_accelerators", "Accelerators that the bound members of degraded gangs hold, by cause and by resource or DeviceClass.", "cause", "resource")
)

// Serve adds the readings to the scheduler's metrics.
func (r *Readings) Serve() error { return legacyregistry.CustomRegister(r) }

// DescribeWithStability implements metrics.StableCollector.
func (*Readings) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	descriptions <- gangs
	descriptions <- held
	descriptions <- heldIdle
	descriptions <- parked
	descriptions <- rentedIdle
	descriptions <- placeholders
	descriptions <- degradedGangs
	descriptions <- degradedTime
	descriptions <- degradedIdle
}

// CollectWithStability implements metrics.StableCollector.
func (r *Readings) CollectWithStability(samples chan<- metrics.Metric) {
	gauge := func(desc *metrics.Desc, value float64, labels ...string) {
		samples <- metrics.NewLazyConstMetric(desc, metrics.GaugeValue, value, labels...)
	}
	counts := r.gangCounts()
	for _, phase := range lifecycle.Phases {
		if phase != lifecycle.Finished { // Such gangs are not counted.
			counts[GangLabels{Condition{State: usualState(phase)}, phase}] += 0
		}
	}
	for labels, count := range counts {
		gauge(gangs, float64(count), string(labels.State), string(labels.Reason), phaseLabel(labels.Phase))
	}
	holdCounts := r.Holds()
	for _, purpose := range contention.Purposes {
		gauge(held, float64(holdCounts[purpose]), string(purpose))
	}
	for use, amount := range r.HeldIdle() {
		gauge(heldIdle, amount, string(use.Purpose), string(use.Resource))
	}
	gauge(parked, float64(r.Parked()))
	if r.RentedIdle != nil {
		gauge(rentedIdle, 0, "") // A sum is then never absent.
		for name, amount := range r.RentedIdle() {
			gauge(rentedIdle, float64(amount), name)
		}
	}
	if r.Placeholders != nil {
		gauge(placeholders, float64(r.Placeholders()))
	}
	if r.Degraded != nil {
		collectDegraded(r.Degraded(), gauge)
	}
}

func collectDegraded(all []DegradedGang, gauge func(*metrics.Desc, float64, ...string)) {
	for _, cause := range degraded.Causes {
		// The series without a resource is always served, so that a sum is never absent.
		count, longest, idle := 0, time.Duration(0), accelerator.Amounts{"": 0}
		for _, g := range all {
			if g.Cause != cause {
				continue
			}
			count, longest = count+1, max(longest, time.Since(g.Since))
			for name, amount := range g.Idle {
				idle[name] += amount
			}
		}
		gauge(degradedGangs, float64(count), string(cause))
		gauge(degradedTime, longest.Seconds(), string(cause))
		for name, amount := range idle {
			gauge(degradedIdle, float64(amount), string(cause), name)
		}
	}
}
