package app

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"muster.dev/muster/pkg/apis/config"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
)

const (
	header     = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	multiPoint = "multiPoint: {enabled: [{name: Muster}]}"
	enabled    = "plugins: {" + multiPoint + "}"
)

// profiles returns a configuration with a profile for each list of YAML fields.
func profiles(fields ...string) string {
	return header + "profiles:\n- {" + strings.Join(fields, "}\n- {") + "}\n"
}

// plugins returns a configuration that enables Muster, and says more about plugins.
func plugins(more string) string { return profiles("plugins: {" + multiPoint + ", " + more + "}") }

func args(fields string) string {
	return enabled + ", pluginConfig: [{name: Muster, args: {" + fields + "}}]"
}

// load returns a configuration that has also passed kube-scheduler's validation.
func load(t *testing.T, text string) loadedConfig {
	t.Helper()
	loaded, err := parseConfig([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if err := validation.ValidateKubeSchedulerConfiguration(loaded.scheduler); err != nil {
		t.Fatal(err)
	}
	return loaded
}

type settings struct {
	Names []string
	Lease string
	QPS   float32
	Burst int32
	Args  config.MusterArgs
}

func expectSettings(t *testing.T, loaded loadedConfig, differences func(*settings)) {
	t.Helper()
	want := settings{Names: []string{"muster"}, Lease: "muster", QPS: 1000, Burst: 2000}
	(&argsv1.MusterArgs{}).ConvertTo(&want.Args)
	if differences != nil {
		differences(&want)
	}
	client := loaded.scheduler.ClientConnection
	got := settings{sets.List(loaded.schedulerNames), loaded.scheduler.LeaderElection.ResourceName, client.QPS, client.Burst, *loaded.args}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

func TestNoFileIsNeeded(t *testing.T) {
	loaded, err := loadConfig("")
	if err != nil {
		t.Fatal(err)
	}
	expectSettings(t, loaded, nil)
}

func TestAcceptedFiles(t *testing.T) {
	quick := profiles(args("bindTimeout: 10s"))
	bindsQuickly := func(s *settings) { s.Args.BindTimeout = 10 * time.Second }
	twoQuick := func(s *settings) { s.Names, s.Args.BindTimeout = []string{"a", "b"}, 10*time.Second }
	for name, tc := range map[string]struct {
		text string
		want func(*settings)
	}{
		"no profile":                      {text: header},
		"a profile without a name":        {text: profiles(enabled)},
		"an election that names no lease": {text: header + "leaderElection: {leaderElect: true}\n"},
		"an entry without args":           {text: profiles(enabled + ", pluginConfig: [{name: Muster}]")},
		"an extender that only filters":   {text: header + "extenders: [{urlPrefix: unused, filterVerb: filter}]\n"},
		"a lease and limits of one's own": {
			header + "leaderElection: {resourceName: mine}\nclientConnection: {qps: 50, burst: 100}\n",
			func(s *settings) { s.Lease, s.QPS, s.Burst = "mine", 50, 100 },
		},

		"one arg":                   {quick, bindsQuickly},
		"args that name their kind": {profiles(args("apiVersion: kubescheduler.config.k8s.io/v1, kind: MusterArgs, bindTimeout: 10s")), bindsQuickly},
		"a leading separator":       {"---\n" + quick, bindsQuickly},
		"empty documents around it": {"# A licence.\n---\n" + quick + "--- # The end.\n\n", bindsQuickly},
		"Windows line ends":         {strings.ReplaceAll("# A licence.\n---\n"+quick+"---\n", "\n", "\r\n"), bindsQuickly},
		"a byte order mark":         {"\ufeff---\n" + quick, bindsQuickly},
		"JSON":                      {text: `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}`},

		"a profile without Muster beside one with it": {
			profiles("schedulerName: plain", "schedulerName: muster, "+args("bindTimeout: 10s")), bindsQuickly,
		},
		"args given once serve all profiles": {
			profiles("schedulerName: a, "+enabled, "schedulerName: b, "+args("bindTimeout: 10s")), twoQuick,
		},
		"the same args in other words": {
			profiles("schedulerName: a, "+args("kind: MusterArgs, bindTimeout: 10s, permitTimeout: 60s"), "schedulerName: b, "+args("bindTimeout: 10s")), twoQuick,
		},
	} {
		t.Run(name, func(t *testing.T) { expectSettings(t, load(t, tc.text), tc.want) })
	}
}

func TestRefusedFiles(t *testing.T) {
	for name, tc := range map[string]struct{ text, says string }{
		"nothing but a comment":      {"# To do.\n", "has 0 YAML documents; it must have one"},
		"two documents":              {header + "---\n" + profiles(enabled), "has 2 YAML documents; it must have one"},
		"two with Windows line ends": {strings.ReplaceAll(header+"---\n"+header, "\n", "\r\n"), "has 2 YAML documents"},
		"broken YAML":                {header + "profiles: [\n", "line 3"},
		"args alone":                 {"apiVersion: kubescheduler.config.k8s.io/v1\nkind: MusterArgs\n", "holds a MusterArgs, not a KubeSchedulerConfiguration"},
		"a misspelt field":           {header + "profile: []\n", `unknown field "profile"`},

		"a misspelt arg":                  {profiles(args("permitTimeot: 1m")), `unknown field "permitTimeot"`},
		"an arg in another case":          {profiles(args("PermitTimeout: 1m")), `unknown field "PermitTimeout"`},
		"an arg given twice":              {profiles(args("bindTimeout: 1m, bindTimeout: 2m")), `"bindTimeout" already set`},
		"a duration in words":             {profiles(args("bindTimeout: soon")), `invalid duration "soon"`},
		"a duration without a unit":       {profiles(args("reservation: {after: 300}")), "MusterArgs.reservation.after: invalid duration 300: it must be a number with a unit, such as 90s"},
		"a mode that YAML reads as false": {profiles(args("repair: {mode: Off}")), "MusterArgs.repair.mode: invalid value false: it must be one of Enabled, Report, Disabled (YAML reads"},
		"a number in quotes":              {header + `clientConnection: {burst: "5"}`, `clientConnection.burst: invalid value "5": it must be a whole number`},
		"another plugin's args":           {profiles(enabled + ", pluginConfig: [{name: VolumeBinding, args: {bindTimeoutSeconds: 1m}}]"), "VolumeBindingArgs.bindTimeoutSeconds: invalid value"},
		"a timeout of zero":               {profiles(args("bindTimeout: 0s")), `MusterArgs.bindTimeout: Invalid value: "0s": must be above 0s`},
		"more than Permit allows":         {profiles(args("permitTimeout: 16m")), "at most 15m"},
		"args that differ":                {profiles("schedulerName: a, "+args("bindTimeout: 1m"), "schedulerName: b, "+args("bindTimeout: 2m")), "differ between profiles; give them once"},
		"no profile has Muster":           {profiles("schedulerName: muster"), "add `- name: Muster` under plugins.multiPoint.enabled"},
		"an extender that binds":          {header + "extenders: [{urlPrefix: unused}, {urlPrefix: unused, bindVerb: bind}]\n", "extenders[1] binds pods, and would bind a member before its gang is ready; remove its bindVerb"},
		"another sort":                    {plugins("queueSort: {enabled: [{name: Coscheduling}]}"), `profile "muster": Muster sorts the queue; remove Coscheduling from plugins.queueSort`},
		"Muster's sort turned off":        {plugins("queueSort: {disabled: [{name: Muster}]}"), "remove it from plugins.queueSort.disabled"},
		"another sort in a profile without Muster": {
			profiles("schedulerName: a, "+enabled, "schedulerName: b, plugins: {queueSort: {enabled: [{name: Coscheduling}]}}"), `profile "b": Muster sorts the queue`,
		},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, tc.text, tc.says) })
	}
}

func TestMusterWorksOnlyAsAWhole(t *testing.T) {
	for _, point := range []string{"preEnqueue", "preFilter", "filter", "postFilter", "permit", "bind", "postBind"} {
		expectRefusal(t, profiles("plugins: {"+point+": {enabled: [{name: Muster}]}}"), "move it from plugins."+point+" to plugins.multiPoint")
		expectRefusal(t, plugins(point+": {disabled: [{name: Muster}]}"), "remove it from plugins."+point+".disabled")
	}
}

func expectRefusal(t *testing.T, text, says string) {
	t.Helper()
	if _, err := parseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want one that says %q", err, says)
	}
}

func TestAnUnusableFileIsNamedAndNotReplacedByDefaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scheduler.yaml")
	if _, err := loadConfig(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := loadConfig(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") {
		t.Errorf("an empty file: %v", err)
	}
}
