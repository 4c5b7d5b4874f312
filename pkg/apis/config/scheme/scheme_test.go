package scheme

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulerv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"muster.dev/muster/pkg/apis/config"
)

func withArgs(args string) []byte {
	return []byte(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - {name: Muster, args: ` + args + `}
`)
}

// decode reads a configuration as kube-scheduler does.
func decode(t *testing.T, data []byte) (runtime.Object, runtime.Object) {
	t.Helper()
	whole, err := runtime.Decode(Codecs.UniversalDecoder(), data)
	if err != nil {
		t.Fatal(err)
	}
	return whole, whole.(*schedulerconfig.KubeSchedulerConfiguration).Profiles[0].PluginConfig[0].Args
}

func TestArgsAreDefaultedAndSurviveBeingWrittenOut(t *testing.T) {
	for text, change := range map[string]func(*config.MusterArgs){
		"{}":                func(*config.MusterArgs) {},
		"{bindTimeout: 0s}": func(a *config.MusterArgs) { a.BindTimeout = 0 },
		"{permitTimeout: 1s, prepareTimeout: 2s, bindTimeout: 3s, searchBudget: 4}": func(a *config.MusterArgs) {
			a.PermitTimeout, a.PrepareTimeout, a.BindTimeout, a.SearchBudget = time.Second, 2*time.Second, 3*time.Second, 4
		},
		"{preemption: {mode: ' report', otherSchedulers: true}, repair: {mode: DISABLED, after: 1s}}": func(a *config.MusterArgs) {
			a.Preemption.Mode, a.Preemption.OtherSchedulers, a.Repair = config.Report, true, config.Repair{Mode: config.Disabled, After: time.Second}
		},
		"{queue: {order: ' smallest', maxDelay: 1h, fairShare: enabled}, preemption: {minRuntime: 1s, delay: 2s, disruptionBudgets: STRICT}}": func(a *config.MusterArgs) {
			a.Queue = config.Queue{Order: config.OrderSmallest, MaxDelay: time.Hour, FairShare: config.Enabled}
			a.Preemption.MinRuntime, a.Preemption.Delay, a.Preemption.DisruptionBudgets = time.Second, 2*time.Second, config.BudgetsStrict
		},
		"{autoscaling: {mode: ' enabled', timeout: 1m, namespace: 'rent '}}": func(a *config.MusterArgs) {
			a.Autoscaling = config.Autoscaling{Mode: config.Enabled, Timeout: time.Minute, Namespace: "rent"}
		},
		"{reservation: {mode: Report, after: 1s, patience: 2s, overstay: 4s, limit: 3, includeKueue: true}}": func(a *config.MusterArgs) {
			a.Reservation = config.Reservation{Mode: config.Report, After: time.Second, Patience: 2 * time.Second, Overstay: 4 * time.Second, Limit: 3, IncludeKueue: true}
		},
	} {
		want := &config.MusterArgs{
			PermitTimeout: time.Minute, PrepareTimeout: 5 * time.Minute, BindTimeout: 5 * time.Minute, DriverTimeout: 2 * time.Minute, SearchBudget: 2_000_000, DefaultDisruption: config.DisruptionByKind,
			Queue:       config.Queue{Order: config.OrderByAge, MaxDelay: 24 * time.Hour, FairShare: config.Disabled},
			Preemption:  config.Preemption{Mode: config.Enabled, DisruptionBudgets: config.BudgetsBestEffort},
			Reservation: config.Reservation{Mode: config.Enabled, After: 5 * time.Minute, Patience: 30 * time.Minute, Overstay: time.Minute, Limit: 2},
			Repair:      config.Repair{Mode: config.Enabled, After: 10 * time.Minute},
			Autoscaling: config.Autoscaling{Mode: config.Disabled, Timeout: 15 * time.Minute, Namespace: "muster-system"},
		}
		change(want)
		whole, got := decode(t, withArgs(text))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
		written, err := runtime.Encode(Codecs.LegacyCodec(schedulerv1.SchemeGroupVersion), whole)
		if err != nil {
			t.Fatal(err)
		}
		if _, got = decode(t, written); !cmp.Equal(want, got) {
			t.Errorf("%s was written out and read back as %+v", text, got)
		}
	}
}

func TestAnUnknownArgIsRefused(t *testing.T) {
	_, err := runtime.Decode(Codecs.UniversalDecoder(), withArgs("{permitTimeot: 1m}"))
	if err == nil || !strings.Contains(err.Error(), `unknown field "permitTimeot"`) {
		t.Errorf("got %v, want the field to be named", err)
	}
}
