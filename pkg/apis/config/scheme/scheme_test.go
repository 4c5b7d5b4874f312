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
	for text, want := range map[string]*config.MusterArgs{
		"{}":                {DriverTimeout: 2 * time.Minute, SearchBudget: 2_000_000, PermitTimeout: time.Minute, PrepareTimeout: 5 * time.Minute, BindTimeout: 5 * time.Minute},
		"{bindTimeout: 0s}": {DriverTimeout: 2 * time.Minute, SearchBudget: 2_000_000, PermitTimeout: time.Minute, PrepareTimeout: 5 * time.Minute},
		"{permitTimeout: 1s, prepareTimeout: 2s, bindTimeout: 3s, searchBudget: 4}": {DriverTimeout: 2 * time.Minute, SearchBudget: 4, PermitTimeout: time.Second, PrepareTimeout: 2 * time.Second, BindTimeout: 3 * time.Second},
	} {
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
