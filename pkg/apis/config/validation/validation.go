// Package validation checks MusterArgs.
package validation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"muster.dev/muster/pkg/apis/config"
)

const (
	// maxPermitTimeout is the framework's own cap on a wait at Permit.
	maxPermitTimeout = 15 * time.Minute
	maxTimeout       = time.Hour
	maxDelay         = 30 * 24 * time.Hour
	// maxAutoscalingTimeout bounds how long idle nodes are rented.
	maxAutoscalingTimeout = 24 * time.Hour
	// maxReservations bounds the work of planning each reservation again whenever a pod ends.
	maxReservations = 100
	// maxSearchBudget stops the scheduler for about ten seconds.
	maxSearchBudget = 200_000_000
	// maxLevels is also that of Kueue, so that its trees can be copied.
	maxLevels = 16
)

// onOrOff are the modes of what has no Report mode.
var onOrOff = []config.Mode{config.Enabled, config.Disabled}

// Choices returns the values that a field such as "queue.order" allows, or nil if it has no fixed list.
func Choices(path string) []string {
	switch path {
	case "defaultDisruption":
		return names(config.Disruptions)
	case "queue.order":
		return names(config.QueueOrders)
	case "queue.fairShare", "autoscaling.mode":
		return names(onOrOff)
	case "preemption.disruptionBudgets":
		return names(config.BudgetPolicies)
	case "preemption.mode", "reservation.mode", "repair.mode":
		return names(config.Modes)
	}
	return nil
}

func names[T ~string](values []T) (names []string) {
	for _, value := range values {
		names = append(names, string(value))
	}
	return names
}

// ValidateMusterArgs reports every invalid field.
func ValidateMusterArgs(path *field.Path, args *config.MusterArgs) error {
	var errs field.ErrorList
	timeout := func(name string, value, limit time.Duration) {
		if value <= 0 || value > limit {
			errs = append(errs, field.Invalid(path.Child(name), value.String(), fmt.Sprintf("must be above 0s and at most %s", limit)))
		}
	}
	timeout("permitTimeout", args.PermitTimeout, maxPermitTimeout)
	timeout("prepareTimeout", args.PrepareTimeout, maxTimeout)
	timeout("bindTimeout", args.BindTimeout, maxTimeout)
	timeout("driverTimeout", args.DriverTimeout, maxTimeout)
	if args.SearchBudget < 0 || args.SearchBudget > maxSearchBudget {
		errs = append(errs, field.Invalid(path.Child("searchBudget"), args.SearchBudget, fmt.Sprintf("must be from 0 to %d", maxSearchBudget)))
	}

	errs = slices.Concat(errs,
		oneOf(path.Child("defaultDisruption"), args.DefaultDisruption, config.Disruptions),
		oneOf(path.Child("queue", "order"), args.Queue.Order, config.QueueOrders),
		oneOf(path.Child("queue", "fairShare"), args.Queue.FairShare, onOrOff),
		oneOf(path.Child("preemption", "disruptionBudgets"), args.Preemption.DisruptionBudgets, config.BudgetPolicies),
		delay(path.Child("preemption", "minRuntime"), args.Preemption.MinRuntime),
		delay(path.Child("preemption", "delay"), args.Preemption.Delay),
	)
	if args.Queue != (config.Queue{}) {
		timeout("queue.maxDelay", args.Queue.MaxDelay, maxDelay)
	}
	if a := args.Autoscaling; a != (config.Autoscaling{}) {
		errs = append(errs, oneOf(path.Child("autoscaling", "mode"), a.Mode, onOrOff)...)
		timeout("autoscaling.timeout", a.Timeout, maxAutoscalingTimeout)
		if len(content.IsDNS1123Label(a.Namespace)) > 0 {
			errs = append(errs, field.Invalid(path.Child("autoscaling", "namespace"), a.Namespace, "must be the name of a namespace, such as muster-system"))
		}
	}
	for i, name := range args.Accelerators {
		if !isDeviceName(name) {
			errs = append(errs, field.Invalid(path.Child("accelerators").Index(i), name,
				"must be an extended resource, such as nvidia.com/gpu, or a DeviceClass, such as gpu.nvidia.com"))
		}
	}
	errs = append(errs, validateLevels(path.Child("topology", "levels"), args.Topology.Levels)...)

	mode := func(name string, value config.Mode) {
		if !slices.Contains(config.Modes, value) {
			errs = append(errs, field.NotSupported(path.Child(name, "mode"), value, config.Modes))
		}
	}
	mode("preemption", args.Preemption.Mode)
	mode("reservation", args.Reservation.Mode)
	mode("repair", args.Repair.Mode)
	timeout("reservation.after", args.Reservation.After, maxDelay)
	timeout("reservation.patience", args.Reservation.Patience, maxDelay)
	timeout("reservation.overstay", args.Reservation.Overstay, maxDelay)
	timeout("repair.after", args.Repair.After, maxDelay)
	if limit := args.Reservation.Limit; limit < 1 || limit > maxReservations {
		errs = append(errs, field.Invalid(path.Child("reservation", "limit"), limit, fmt.Sprintf("must be from 1 to %d", maxReservations)))
	}
	return errs.ToAggregate()
}

// oneOf allows an empty value, which a caller leaves that knows nothing of the field.
func oneOf[T ~string](path *field.Path, value T, known []T) field.ErrorList {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, known)}
}

func delay(path *field.Path, value time.Duration) field.ErrorList {
	if value >= 0 && value <= maxDelay {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value.String(), fmt.Sprintf("must be from 0s to %s", maxDelay))}
}

func validateLevels(path *field.Path, levels []string) (errs field.ErrorList) {
	if len(levels) > maxLevels {
		return field.ErrorList{field.TooMany(path, len(levels), maxLevels)}
	}
	for i, label := range levels {
		switch {
		case len(content.IsLabelKey(label)) > 0:
			errs = append(errs, field.Invalid(path.Index(i), label, "must be the key of a node label, such as topology.kubernetes.io/zone"))
		case slices.Contains(levels[:i], label):
			errs = append(errs, field.Duplicate(path.Index(i), label))
		case label == v1.LabelHostname && i < len(levels)-1:
			errs = append(errs, field.Invalid(path.Index(i), label, "must come last, since the levels go from the widest to the narrowest"))
		}
	}
	return errs
}

func isDeviceName(name string) bool {
	name = strings.ToLower(name)
	if strings.Contains(name, "/") {
		return len(content.IsLabelKey(name)) == 0
	}
	return len(content.IsDNS1123Subdomain(name)) == 0 && name != "cpu" && name != "memory"
}
