package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/sources/builtin"
	"muster.dev/muster/test/cluster"
)

const allMonitoring = "monitoring: {serviceMonitor: true, alerts: true, dashboard: true}\n"

// objectsByKey holds objects by "Kind namespace/name".
type objectsByKey map[string]*unstructured.Unstructured

func (f *fixture) parse(manifests string) objectsByKey {
	f.t.Helper()
	objects := objectsByKey{}
	for _, object := range f.decode(manifests) {
		objects[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object
	}
	return objects
}

func (f *fixture) helmTemplate(values string) (string, error) {
	return f.Helm(f.ctx, values, "template", "muster", cluster.Chart(), "--namespace=muster-system", "--kube-version="+version.String()+".0", "--values=-")
}

func (f *fixture) renderChart(values string) objectsByKey {
	f.t.Helper()
	manifests, err := f.helmTemplate(values)
	f.must(err)
	return f.parse(manifests)
}

func (f *fixture) kustomize(dir string) objectsByKey {
	f.t.Helper()
	return f.parse(f.kubectl("kustomize", filepath.Join(cluster.Root(), "manifests", dir)))
}

func (f *fixture) convert(objects objectsByKey, key string, into any) {
	f.t.Helper()
	if objects[key] == nil {
		f.t.Fatalf("there is no %s", key)
	}
	f.must(apiruntime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[key].Object, into, true))
}

func (f *fixture) readFile(path ...string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	f.must(err)
	return string(content)
}

// normalized leaves out the labels that only Helm adds, and each tool's way of restarting pods for a new configuration.
func (f *fixture) normalized(objects objectsByKey) map[string]any {
	f.t.Helper()
	normalized := map[string]any{}
	for key, object := range objects {
		for _, label := range []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "helm.sh/chart"} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
		}
		switch {
		case object.GetKind() == "Namespace":
			continue
		case object.GetKind() == "Deployment":
			var deployment appsv1.Deployment
			f.convert(objects, key, &deployment)
			delete(deployment.Spec.Template.Annotations, "checksum/config")
			if len(deployment.Spec.Template.Annotations) == 0 {
				deployment.Spec.Template.Annotations = nil
			}
			volume := deployment.Spec.Template.Spec.Volumes[0].ConfigMap
			var config v1.ConfigMap
			f.convert(objects, "ConfigMap muster-system/"+volume.Name, &config)
			var file any
			f.must(yaml.UnmarshalStrict([]byte(config.Data["config.yaml"]), &file))
			volume.Name = ""
			normalized[key], normalized["its configuration"] = deployment, file
		case !strings.HasPrefix(key, "ConfigMap muster-system/muster-scheduler"):
			normalized[key] = object.Object
		}
	}
	return normalized
}

func TestChartAndKustomizeGiveTheSameObjects(t *testing.T) {
	f := newFixture(t)
	for values, dirs := range map[string][]string{"": {"base"}, allMonitoring: {"base", "monitoring"}} {
		kustomized := objectsByKey{}
		for _, dir := range dirs {
			maps.Copy(kustomized, f.kustomize(dir))
		}
		if diff := cmp.Diff(f.normalized(kustomized), f.normalized(f.renderChart(values))); diff != "" {
			t.Errorf("with the values %q (-kustomize +chart):\n%s", values, diff)
		}
	}
	overlay := f.parse(f.kubectl("kustomize", flowSchemaOverlay(t)))
	if diff := cmp.Diff(f.normalized(overlay), f.normalized(f.renderChart("flowSchema: true"))); diff != "" {
		t.Errorf("with the FlowSchema (-kustomize +chart):\n%s", diff)
	}
	const autoscaling = "musterArgs: {autoscaling: {mode: Enabled}}\n"
	added := f.renderChart(autoscaling)
	for key := range f.renderChart("") {
		delete(added, key)
	}
	if diff := cmp.Diff(f.normalized(f.parse(f.readFile(autoscalingManifest))), f.normalized(added)); diff != "" {
		t.Errorf("with autoscaling (-kustomize +chart):\n%s", diff)
	}
	_, err := f.Helm(f.ctx, allMonitoring+autoscaling+"flowSchema: true", "lint", "--strict", cluster.Chart(), "--kube-version="+version.String()+".0", "--values=-")
	f.must(err)
}

func TestChartPassesItsValuesOn(t *testing.T) {
	f := newFixture(t)
	digest := "sha256:" + strings.Repeat("0", 64)
	objects := f.renderChart(`
image: {repository: example.com/muster, digest: "` + digest + `", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
extraArgs: [-v=3]
replicas: 3
resources: {limits: {memory: 1Gi}}
priorityClassName: ""
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {}}
podAnnotations: {team: "1"}
podLabels: {team: "2", app.kubernetes.io/name: other}
monitoring: {serviceMonitor: true, alerts: true, labels: {release: metrics}}`)
	const key = "Deployment muster-system/muster-scheduler"
	var got, want appsv1.Deployment
	f.convert(objects, key, &got)
	f.convert(f.renderChart(""), key, &want)
	pod := &want.Spec.Template
	container := &pod.Spec.Containers[0]
	want.Spec.Replicas = new(int32(3))
	pod.Annotations["team"], pod.Labels["team"], pod.Spec.NodeSelector["pool"] = "1", "2", "system"
	pod.Spec.PriorityClassName = ""
	pod.Spec.ImagePullSecrets = []v1.LocalObjectReference{{Name: "pull"}}
	pod.Spec.Tolerations = []v1.Toleration{{Key: "system", Operator: v1.TolerationOpExists}}
	pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}}
	container.Image, container.ImagePullPolicy = "example.com/muster@"+digest, v1.PullAlways
	container.Args = append(container.Args, "-v=3")
	container.Resources.Limits = resources("memory=1Gi")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the Deployment (-want +got):\n%s", diff)
	}
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		if labels := objects[kind+" muster-system/muster-scheduler"].GetLabels(); labels["release"] != "metrics" {
			t.Errorf("the %s has the labels %v", kind, labels)
		}
	}
}

func TestChartRefusesValuesThatCannotWork(t *testing.T) {
	f := newFixture(t)
	for values, says := range map[string]string{
		"replica: 3":                                      "'replica' not allowed",
		"schedulerNames: []":                              "/schedulerNames",
		"image: {tag: 123456789012}":                      "/image/tag",
		"musterArgs: {permitTimout: 1m}":                  "'permitTimout' not allowed",
		"musterArgs: {permitTimeout: 2h}":                 "musterArgs.permitTimeout is 2h; it must be at most 15m",
		"viewerRole: {subjects: [{kind: User, name: a}]}": "viewerRole.create is not true",
		"musterArgs: {repair: {after: 600}}":              "/musterArgs/repair/after",
		"musterArgs: {reservation: {patience: 1d}}":       "/musterArgs/reservation/patience",
		"musterArgs: {preemption: {mode: off}}":           "/musterArgs/preemption/mode",
		"pluginConfig: [{name: Muster, args: {a: 1}}]":    "/pluginConfig/0/name",
	} {
		if _, err := f.helmTemplate(values); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want a refusal that says %s", values, err, says)
		}
	}
}

type valuesSchema struct {
	Properties map[string]valuesSchema
	Items      struct{ Enum []string }
}

func (v valuesSchema) fields(prefix string) (paths []string) {
	for name, property := range v.Properties {
		paths = append(append(paths, prefix+name), property.fields(prefix+name+".")...)
	}
	return paths
}

func jsonFields(t reflect.Type, prefix string) (paths []string) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			paths = append(append(paths, prefix+name), jsonFields(field.Type, prefix+name+".")...)
		}
	}
	return paths
}

func TestChartsSchemaHasEveryArgumentAndSource(t *testing.T) {
	f := &fixture{t: t}
	var schema valuesSchema
	f.must(json.Unmarshal([]byte(f.readFile(cluster.Chart(), "values.schema.json")), &schema))
	args := schema.Properties["musterArgs"]
	if diff := cmp.Diff(sets.New(jsonFields(reflect.TypeFor[argsv1.MusterArgs](), "")...), sets.New(args.fields("")...)); diff != "" {
		t.Errorf("fields (-MusterArgs +schema):\n%s", diff)
	}
	want := "the sources are " + strings.Join(args.Properties["disabledSources"].Items.Enum, ", ")
	if _, err := builtin.Sources("Unknown"); err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("Muster says %v, and the schema %s", err, want)
	}
}

// A new Kubernetes may give its scheduler a right that Muster then needs too.
func TestRoleHasTheStockSchedulersRightsButNotItsLeases(t *testing.T) {
	f := newFixture(t)
	var ours rbacv1.ClusterRole
	f.convert(f.kustomize("base"), "ClusterRole /muster-scheduler", &ours)
	lacking := sets.New[string]()
	for _, name := range []string{"system:kube-scheduler", "system:volume-scheduler"} {
		role, err := f.Client.RbacV1().ClusterRoles().Get(f.ctx, name, metav1.GetOptions{})
		f.must(err)
		_, uncovered := rbacvalidation.Covers(ours.Rules, role.Rules)
		for _, rule := range uncovered {
			lacking.Insert(fmt.Sprintf("%s/%s", rule.APIGroups[0], rule.Resources[0]))
		}
	}
	want := []string{"/bindings", "coordination.k8s.io/leasecandidates", "coordination.k8s.io/leases", "extensions/replicasets"}
	if got := sets.List(lacking); !slices.Equal(got, want) {
		t.Errorf("Muster lacks rights to %q, want only %q", got, want)
	}
}
