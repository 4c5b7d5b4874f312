// Package v1 holds Muster's plugin arguments as users write them, in
// kubescheduler.config.k8s.io/v1.
package v1

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"muster.dev/muster/pkg/apis/config"
)

// MusterArgs configures the Muster plugin. Each timeout bounds one stage in
// which a starting gang holds room.
type MusterArgs struct {
	metav1.TypeMeta `json:",inline"`

	// PermitTimeout is how long the members of a planned gang may take to
	// reserve their nodes. Defaults to 1m; at most 15m.
	PermitTimeout *metav1.Duration `json:"permitTimeout,omitempty"`
	// PrepareTimeout is how long a gang waits for the volumes and devices of its
	// slowest member. Defaults to 5m.
	PrepareTimeout *metav1.Duration `json:"prepareTimeout,omitempty"`
	// BindTimeout is how long a binding that fails is retried while the member
	// keeps its room. Defaults to 5m.
	BindTimeout *metav1.Duration `json:"bindTimeout,omitempty"`
	// DriverTimeout is how long a driver waits for room for its group's
	// minResources, and how long that room is held once it starts. Defaults to 2m.
	DriverTimeout *metav1.Duration `json:"driverTimeout,omitempty"`
	// SearchBudget is how many steps one search for a gang's room may spend on
	// backtracking, while no other pod is scheduled. Defaults to 2000000, about 100 ms.
	SearchBudget *int32 `json:"searchBudget,omitempty"`
	// DisabledSources names the ways of declaring a gang that are not read.
	DisabledSources []string `json:"disabledSources,omitempty"`
	// DefaultDisruption is ByKind, the default, or All. Under All, a gang whose pods' restartPolicy is
	// not Always is preempted and repaired as a whole, unless it says otherwise.
	DefaultDisruption config.Disruption `json:"defaultDisruption,omitempty"`
	// Accelerators names the extended resources and DeviceClasses that count as accelerators. Defaults to
	// those of the well-known vendors or, in a cluster that has none, to all but NICs and NVLink channels.
	Accelerators []string `json:"accelerators,omitempty"`

	Topology    Topology    `json:"topology,omitzero"`
	Queue       Queue       `json:"queue,omitzero"`
	Preemption  Preemption  `json:"preemption,omitzero"`
	Reservation Reservation `json:"reservation,omitzero"`
	Repair      Repair      `json:"repair,omitzero"`
	Autoscaling Autoscaling `json:"autoscaling,omitzero"`
}

// Topology describes the cluster's network.
type Topology struct {
	// Levels are the node labels that make up its tree, from the widest to the narrowest. Defaults to the
	// well-known labels that the nodes have. An empty list turns compact placement off.
	Levels []string `json:"levels,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (a *MusterArgs) DeepCopyObject() runtime.Object {
	return &MusterArgs{
		TypeMeta:          a.TypeMeta,
		PermitTimeout:     clone(a.PermitTimeout),
		PrepareTimeout:    clone(a.PrepareTimeout),
		BindTimeout:       clone(a.BindTimeout),
		DriverTimeout:     clone(a.DriverTimeout),
		SearchBudget:      clone(a.SearchBudget),
		DisabledSources:   slices.Clone(a.DisabledSources),
		DefaultDisruption: a.DefaultDisruption,
		Accelerators:      slices.Clone(a.Accelerators),
		Topology:          Topology{Levels: slices.Clone(a.Topology.Levels)},
		Queue:             Queue{Order: a.Queue.Order, MaxDelay: clone(a.Queue.MaxDelay), FairShare: a.Queue.FairShare},
		Preemption:        a.Preemption,
		Reservation:       a.Reservation.deepCopy(),
		Repair:            Repair{Mode: a.Repair.Mode, After: clone(a.Repair.After)},
		Autoscaling:       Autoscaling{Mode: a.Autoscaling.Mode, Timeout: clone(a.Autoscaling.Timeout), Namespace: a.Autoscaling.Namespace},
	}
}

// Default fills in the fields that are not set.
func (a *MusterArgs) Default() {
	setDefault(&a.PermitTimeout, metav1.Duration{Duration: time.Minute})
	setDefault(&a.PrepareTimeout, metav1.Duration{Duration: 5 * time.Minute})
	setDefault(&a.BindTimeout, metav1.Duration{Duration: 5 * time.Minute})
	setDefault(&a.DriverTimeout, metav1.Duration{Duration: 2 * time.Minute})
	setDefault(&a.SearchBudget, 2_000_000)
	a.DefaultDisruption = spelled(cmp.Or(a.DefaultDisruption, config.DisruptionByKind), config.Disruptions)
	a.defaultContention()
	a.Autoscaling.setDefaults()
}

// ConvertTo writes the arguments, with their defaults, into the internal type.
func (a *MusterArgs) ConvertTo(out *config.MusterArgs) {
	in := *a
	in.Default()
	out.PermitTimeout = in.PermitTimeout.Duration
	out.PrepareTimeout = in.PrepareTimeout.Duration
	out.BindTimeout = in.BindTimeout.Duration
	out.DriverTimeout = in.DriverTimeout.Duration
	out.SearchBudget = int(*in.SearchBudget)
	out.DisabledSources = in.DisabledSources
	out.DefaultDisruption, out.Accelerators = in.DefaultDisruption, trimmed(in.Accelerators)
	out.Topology.Levels = trimmed(in.Topology.Levels)
	in.convertContentionTo(out)
	out.Autoscaling = in.Autoscaling.internal()
}

// ConvertFrom reads the arguments from the internal type.
func (a *MusterArgs) ConvertFrom(in *config.MusterArgs) {
	a.PermitTimeout = &metav1.Duration{Duration: in.PermitTimeout}
	a.PrepareTimeout = &metav1.Duration{Duration: in.PrepareTimeout}
	a.BindTimeout = &metav1.Duration{Duration: in.BindTimeout}
	a.DriverTimeout = &metav1.Duration{Duration: in.DriverTimeout}
	a.SearchBudget = new(int32(in.SearchBudget))
	a.DisabledSources = in.DisabledSources
	a.DefaultDisruption, a.Accelerators = in.DefaultDisruption, in.Accelerators
	a.Topology.Levels = in.Topology.Levels
	a.convertContentionFrom(in)
	a.Autoscaling = autoscalingOf(in.Autoscaling)
}

// trimmed keeps an empty list apart from one that is not set.
func trimmed(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

// spelled returns the known value that differs only in case and spaces, or else the value itself.
func spelled[T ~string](value T, known []T) T {
	for _, candidate := range known {
		if strings.EqualFold(strings.TrimSpace(string(value)), string(candidate)) {
			return candidate
		}
	}
	return value
}

func clone[T any](field *T) *T {
	if field == nil {
		return nil
	}
	return new(*field)
}

func setDefault[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
