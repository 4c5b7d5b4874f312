package validation

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"muster.dev/muster/pkg/apis/config"
	v1 "muster.dev/muster/pkg/apis/config/v1"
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
		var args config.MusterArgs
		(&v1.MusterArgs{}).ConvertTo(&args)
		args.PermitTimeout, args.PrepareTimeout, args.BindTimeout = tc.permit, tc.prepare, tc.bind
		err := ValidateMusterArgs(field.NewPath("args"), &args)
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

func TestContentionArgsAreChecked(t *testing.T) {
	var args config.MusterArgs
	(&v1.MusterArgs{}).ConvertTo(&args)
	args.Preemption.Mode, args.Reservation, args.Repair = "On", config.Reservation{}, config.Repair{}
	args.Autoscaling = config.Autoscaling{Mode: config.Report, Namespace: "a/b"}
	err := ValidateMusterArgs(field.NewPath("args"), &args)
	for _, want := range []string{
		`preemption.mode: Unsupported value: "On": supported values: "Enabled", "Report", "Disabled"`,
		"reservation.mode", "reservation.after", "reservation.patience", "reservation.overstay", "reservation.limit", "repair.mode", "repair.after",
		"autoscaling.mode", "autoscaling.timeout", "autoscaling.namespace",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %s", err, want)
		}
	}
}

func TestDisruptionAndAcceleratorsAreReadAsPeopleTypeThem(t *testing.T) {
	var args config.MusterArgs
	(&v1.MusterArgs{DefaultDisruption: " all", Accelerators: []string{"huawei.com/Ascend910 ", "GPU.nvidia.com"}}).ConvertTo(&args)
	if err := ValidateMusterArgs(field.NewPath("args"), &args); err != nil || args.DefaultDisruption != config.DisruptionAll {
		t.Errorf("got %q and %v, want All and no error", args.DefaultDisruption, err)
	}
	(&v1.MusterArgs{DefaultDisruption: "single", Accelerators: []string{"nvidia.com/*", "", "cpu", "a.com/gpu, b.com/gpu"}}).ConvertTo(&args)
	err := ValidateMusterArgs(field.NewPath("args"), &args)
	for _, want := range []string{`supported values: "ByKind", "All"`, "accelerators[0]", "accelerators[1]", "accelerators[2]", "accelerators[3]"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %s", err, want)
		}
	}
}

func TestLevels(t *testing.T) {
	for want, levels := range map[string][]string{
		"":                 {" example.com/block ", "kubernetes.io/hostname"},
		"of a node label":  {"the rack"},
		"Duplicate":        {"rack", "rack "},
		"must come last":   {"kubernetes.io/hostname", "rack"},
		"at most 16 items": make([]string, 17),
	} {
		var args config.MusterArgs
		(&v1.MusterArgs{Topology: v1.Topology{Levels: levels}}).ConvertTo(&args)
		if err := ValidateMusterArgs(field.NewPath("args"), &args); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want it to say %q", levels, err, want)
		}
	}
}
