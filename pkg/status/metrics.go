package status

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
)

const subsystem = "muster"

// The values of the verdict label.
const (
	VerdictPlaced = "placed"
	VerdictNoFit  = "no_fit"
	VerdictGaveUp = "gave_up"
	VerdictError  = "error"
	// VerdictAbandoned is that of a plan that was stopped because its gang had gone, or had lost members.
	VerdictAbandoned = "abandoned"
)

var (
	// PlanDuration times each search for a gang's room.
	PlanDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Subsystem: subsystem,
		Name:      "plan_duration_seconds",
		Help:      "Time to plan a gang, by verdict: placed, no_fit (proven), gave_up (out of budget), abandoned (its gang is gone) or error.",
		Buckets:   metrics.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"verdict"})

	// StartDuration times each gang's wait.
	StartDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Subsystem: subsystem,
		Name:      "gang_start_duration_seconds",
		Help:      "Time from the creation of a gang's oldest pending member until the gang had its minimum bound.",
		Buckets:   metrics.ExponentialBuckets(1, 4, 10),
	})

	// PlansDropped counts plans that did not lead to a start.
	PlansDropped = metrics.NewCounter(&metrics.CounterOpts{
		Subsystem: subsystem,
		Name:      "plans_dropped_total",
		Help:      "Plans that were given up before all their members were bound.",
	})

	// Preemptions counts each choice of victims.
	Preemptions = counterByMode("preemptions_total", "Times that victims were chosen for a gang or a pod of higher priority")
	// Victims counts the pods that were chosen.
	Victims = counterByMode("preemption_victims_total", "Pods that were chosen as victims")
	// Repairs counts the evictions of stuck gangs.
	Repairs = counterByMode("repairs_total", "Times that a stuck gang's bound members were evicted")

	// HoldsLost counts what other schedulers take.
	HoldsLost = metrics.NewCounterVec(&metrics.CounterOpts{
		Subsystem: subsystem,
		Name:      "holds_lost_total",
		Help:      "Pods of other schedulers that were bound into held room" + purposeHelp,
	}, []string{"purpose"})

	// Reservations is the number of gangs that have one.
	Reservations = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Subsystem: subsystem,
		Name:      "reservations",
		Help:      "Gangs that have a reservation" + modeHelp,
	}, []string{"mode"})

	// ProvisioningTimeouts counts how often a gang's nodes have stopped coming.
	ProvisioningTimeouts = metrics.NewCounterVec(&metrics.CounterOpts{
		Subsystem: subsystem,
		Name:      "provisioning_timeouts_total",
		Help:      "Times that no node came for a gang within autoscaling.timeout, by outcome: another_domain or gave_up.",
	}, []string{"outcome"})
)

// The outcomes of ProvisioningTimeouts.
const (
	OutcomeAnotherDomain = "another_domain"
	OutcomeGaveUp        = "gave_up"
)

const (
	modeHelp    = ", by mode: Enabled, or Report for what would have been done."
	purposeHelp = ", by the hold's purpose: start, executors, replacement, preemption, reservation, provisioning or daemon."
)

func counterByMode(name, help string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{Subsystem: subsystem, Name: name, Help: help + modeHelp}, []string{"mode"})
}

func init() {
	legacyregistry.MustRegister(PlanDuration, StartDuration, PlansDropped, Preemptions, Victims, Repairs, HoldsLost, Reservations, ProvisioningTimeouts)
	// A rate misses the first count of a series that did not begin at zero.
	for _, mode := range []string{string(config.Enabled), string(config.Report)} {
		Preemptions.WithLabelValues(mode)
		Victims.WithLabelValues(mode)
		Repairs.WithLabelValues(mode)
		Reservations.WithLabelValues(mode)
	}
	ProvisioningTimeouts.WithLabelValues(OutcomeAnotherDomain)
	ProvisioningTimeouts.WithLabelValues(OutcomeGaveUp)
	for _, purpose := range contention.Purposes {
		HoldsLost.WithLabelValues(string(purpose))
	}
	for _, verdict := range []string{VerdictPlaced, VerdictNoFit, VerdictGaveUp, VerdictError, VerdictAbandoned} {
		PlanDuration.WithLabelValues(verdict)
	}
}
