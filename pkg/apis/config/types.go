// Package config holds the internal form of Muster's plugin arguments.
package config

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MusterArgs configures the Muster plugin. The versioned type describes the fields.
type MusterArgs struct {
	metav1.TypeMeta

	PermitTimeout   time.Duration
	PrepareTimeout  time.Duration
	BindTimeout     time.Duration
	DriverTimeout   time.Duration
	SearchBudget    int
	DisabledSources []string

	DefaultDisruption Disruption
	Accelerators      []string

	Topology    Topology
	Queue       Queue
	Preemption  Preemption
	Reservation Reservation
	Repair      Repair
	Autoscaling Autoscaling
}

// Autoscaling configures how gangs get nodes from an autoscaler.
type Autoscaling struct {
	Mode      Mode
	Timeout   time.Duration
	Namespace string
}

// Topology describes the cluster's network.
type Topology struct {
	// Levels is nil for the well-known labels, and empty for none.
	Levels []string
}

// Disruption says which gangs are all or nothing, unless they say otherwise.
type Disruption string

// The default disruptions.
const (
	// DisruptionByKind leaves it to the kind of workload.
	DisruptionByKind Disruption = "ByKind"
	// DisruptionAll is for every gang that runs to completion.
	DisruptionAll Disruption = "All"
)

// Disruptions lists every default disruption.
var Disruptions = []Disruption{DisruptionByKind, DisruptionAll}

// Mode says whether Muster acts on a kind of contention.
type Mode string

// The modes.
const (
	Enabled Mode = "Enabled"
	// Report only says, in Events and metrics, what would be done.
	Report   Mode = "Report"
	Disabled Mode = "Disabled"
)

// Modes lists every mode.
var Modes = []Mode{Enabled, Report, Disabled}

// Queue configures the order in which waiting gangs of one priority are served.
type Queue struct {
	Order     QueueOrder
	MaxDelay  time.Duration
	FairShare Mode
}

// QueueOrder says which gang is served first.
type QueueOrder string

// The orders.
const (
	OrderByAge    QueueOrder = "Age"
	OrderSmallest QueueOrder = "Smallest"
)

// QueueOrders lists every order.
var QueueOrders = []QueueOrder{OrderByAge, OrderSmallest}

// BudgetPolicy says whether a preemption may break a PodDisruptionBudget.
type BudgetPolicy string

// The policies.
const (
	// BudgetsBestEffort breaks one only if nothing else helps.
	BudgetsBestEffort BudgetPolicy = "BestEffort"
	BudgetsStrict     BudgetPolicy = "Strict"
)

// BudgetPolicies lists every policy.
var BudgetPolicies = []BudgetPolicy{BudgetsBestEffort, BudgetsStrict}

// Preemption configures the eviction of pods of lower priority.
type Preemption struct {
	Mode              Mode
	OtherSchedulers   bool
	MinRuntime, Delay time.Duration
	DisruptionBudgets BudgetPolicy
}

// Reservation configures the room that is saved for gangs that have waited long.
type Reservation struct {
	Mode                      Mode
	After, Patience, Overstay time.Duration
	Limit                     int
	IncludeKueue              bool
}

// Repair configures what is done for gangs that are partly bound.
type Repair struct {
	Mode  Mode
	After time.Duration
}

// DeepCopyObject implements runtime.Object.
func (a *MusterArgs) DeepCopyObject() runtime.Object {
	out := *a
	out.DisabledSources = slices.Clone(a.DisabledSources)
	out.Accelerators = slices.Clone(a.Accelerators)
	out.Topology.Levels = slices.Clone(a.Topology.Levels)
	return &out
}
