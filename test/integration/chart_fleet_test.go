package integration

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/app"
	"muster.dev/muster/test/cluster"
)

func TestFleetValuesShareFairlyAndLetResearchersSeeWhy(t *testing.T) {
	f := newFixture(t, privatePlane(t, cluster.Options{Version: version}))
	f.kubectl("create", "namespace", releaseNamespace)
	values := f.readFile(cluster.Chart(), "values-training-fleet.yaml")
	f.must(f.InstallChart(f.ctx, releaseNamespace, strings.Replace(values, "subjects: []", "subjects: [{kind: Group, name: researchers}]", 1)))
	f.runAsKubeletWould(f.installedPod(""))

	f.nodes(2, "gpu=2")
	gpu, other := requests("gpu=1"), f.otherNamespace()
	f.job("first", 2, 2, nil, gpu).runs(2)
	second := f.job("second", 2, 2, nil, gpu)
	second.runs(2)
	third := f.job("third", 2, 2, nil, gpu)
	third.waits(2, "Unschedulable")
	newcomer := other.job("newcomer", 2, 2, nil, gpu)
	newcomer.waits(2, "Unschedulable")
	f.job("urgent", 2, 2, nil, gpu, f.urgent()).waits(2, "Unschedulable", "first waits 1m")
	f.kubectl("delete", "job/urgent", "--cascade=foreground")

	researcher := f.plugin("--as=someone", "--as-group=researchers")
	researcher.eventuallySays("why third", "Number 2", "Behind: job/newcomer in "+other.namespace, "Share: Namespace", "Starts with", "!Not read")
	for _, command := range []string{"get -A", "top", "nodes", "shares"} {
		researcher.says(command, 0, "!Note:")
	}
	researcher.reading(f.jobManifest("new", 2, nil, gpu)).says("fit -f -", 2, "would wait", "!Note:")

	second.end(2, v1.PodSucceeded)
	newcomer.runsAheadOf(2, third)
}

func TestViewerRoleReadsWhatTheSchedulerDoesAndWritesNothing(t *testing.T) {
	f := newFixture(t)
	if _, exists := f.renderChart("")["ClusterRole /muster-viewer"]; exists {
		t.Error("the role exists without being asked for")
	}
	var viewer, scheduler rbacv1.ClusterRole
	objects := f.renderChart("viewerRole: {create: true}")
	f.convert(objects, "ClusterRole /muster-viewer", &viewer)
	f.convert(objects, "ClusterRole /muster-scheduler", &scheduler)
	_, lacking := rbacvalidation.Covers(viewer.Rules, scheduler.Rules)
	for _, rule := range lacking {
		// The scheduler quotes refusals by quotas in its messages, so the plugin need not read those.
		if resource := rule.Resources[0]; rule.Verbs[0] == "list" && !strings.Contains(resource, "/") && resource != "resourcequotas" {
			t.Errorf("the role may not list %s", resource)
		}
	}
	for _, rule := range viewer.Rules {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			t.Errorf("the role may %v %v", rule.Verbs, rule.Resources)
		}
	}
}

// durationFields returns a format for each duration in a type, which sets that field alone in YAML.
func durationFields(t reflect.Type) (formats []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Type == reflect.TypeFor[*metav1.Duration]() || field.Type == reflect.TypeFor[metav1.Duration]() {
			formats = append(formats, name+": %s")
		} else if field.Type.Kind() == reflect.Struct {
			for _, format := range durationFields(field.Type) {
				formats = append(formats, name+": {"+format+"}")
			}
		}
	}
	return formats
}

func TestChartTakesExactlyTheArgsThatTheSchedulerDoes(t *testing.T) {
	f := newFixture(t)
	all := []string{
		"accelerators: [cpu]", "accelerators: [two words]", "accelerators: [' NVIDIA.com/gpu', gpu.nvidia.com]",
		"topology: {levels: [a/b/c]}", "topology: {levels: [kubernetes.io/hostname, rack]}", "topology: {levels: [example.com/Rack, kubernetes.io/hostname]}",
		"topology: {levels: []}", "permitTimeout: 99999999999h",
	}
	takes := func(args string) bool {
		_, err := app.ParseRules([]byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n" + musterProfile(args)))
		return err == nil
	}
	for _, format := range durationFields(reflect.TypeFor[argsv1.MusterArgs]()) {
		limits := []string{"720h", "24h", "1h", "15m"}
		limit := limits[slices.IndexFunc(limits, func(limit string) bool { return takes(fmt.Sprintf(format, limit)) })]
		all = append(all, fmt.Sprintf(format, "0s"), fmt.Sprintf(format, limit), fmt.Sprintf(format, limit+"1ms"))
	}
	for _, args := range all {
		if _, err := f.helmTemplate("musterArgs: {" + args + "}"); (err == nil) != takes(args) {
			t.Errorf("%s: the scheduler takes it: %t; the chart says: %v", args, takes(args), err)
		}
	}
}
