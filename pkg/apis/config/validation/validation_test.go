package validation

import (
	"errors"
	"slices"
	"testing"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"muster.dev/muster/pkg/apis/config"
)

func TestValidateMusterArgs(t *testing.T) {
	all := []string{"args.permitTimeout", "args.prepareTimeout", "args.bindTimeout"}
	for name, tc := range map[string]struct {
		permit, prepare, bind time.Duration
		invalid               []string
	}{
		"the shortest":              {1, 1, 1, nil},
		"the longest":               {15 * time.Minute, time.Hour, time.Hour, nil},
		"each just too long":        {15*time.Minute + 1, time.Hour + 1, time.Hour + 1, all},
		"zero does not mean no end": {0, 0, 0, all},
		"one is negative":           {time.Minute, -time.Minute, time.Minute, []string{"args.prepareTimeout"}},
	} {
		err := ValidateMusterArgs(field.NewPath("args"), &config.MusterArgs{PermitTimeout: tc.permit, PrepareTimeout: tc.prepare, BindTimeout: tc.bind, DriverTimeout: time.Minute})
		var invalid []string
		if list, ok := errors.AsType[utilerrors.Aggregate](err); ok {
			for _, e := range list.Errors() {
				if fieldErr, ok := errors.AsType[*field.Error](e); ok {
					invalid = append(invalid, fieldErr.Field)
				}
			}
		}
		if (err == nil) != (tc.invalid == nil) || !slices.Equal(invalid, tc.invalid) {
			t.Errorf("%s: got %v, want errors for %v", name, err, tc.invalid)
		}
	}
}
