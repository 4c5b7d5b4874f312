package status

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const subsystem = "muster"

// The values of the verdict label.
const (
	VerdictPlaced = "placed"
	VerdictNoFit  = "no_fit"
	VerdictGaveUp = "gave_up"
	VerdictError  = "error"
)

var (
	// PlanDuration times each search for a gang's room.
	PlanDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Subsystem: subsystem,
		Name:      "plan_duration_seconds",
		Help:      "Time to plan a gang, by verdict: placed, no_fit (proven), gave_up (out of budget) or error.",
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
)

func init() {
	legacyregistry.MustRegister(PlanDuration, StartDuration, PlansDropped)
}
