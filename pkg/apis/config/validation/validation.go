// Package validation checks MusterArgs.
package validation

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"muster.dev/muster/pkg/apis/config"
)

const (
	// maxPermitTimeout is the framework's own cap on a wait at Permit.
	maxPermitTimeout = 15 * time.Minute
	maxTimeout       = time.Hour
	// maxSearchBudget stops the scheduler for about ten seconds.
	maxSearchBudget = 200_000_000
)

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
	return errs.ToAggregate()
}
