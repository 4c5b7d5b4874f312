package spark

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/sources/watch"

	"muster.dev/muster/pkg/sources"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func object(t *testing.T, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), u))
	return u
}

func withSpec(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	return object(t, `{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {namespace: team, name: pi, uid: app}, spec: {%s}}`, spec)
}

func read(t *testing.T, u *unstructured.Unstructured) *application {
	t.Helper()
	app := &application{}
	must(t, watch.Read(u, app))
	return app
}

func TestRequests(t *testing.T) {
	const python = "mainApplicationFile: pi.py, "
	for name, c := range map[string]struct{ spec, executor, driver string }{
		"defaults":                     {"", "cpu: 1, memory: 1408Mi", "cpu: 1, memory: 1408Mi"},
		"Java's units":                 {"executor: {memory: 4g}, driver: {memory: 512m}", "cpu: 1, memory: 4505Mi", "cpu: 1, memory: 896Mi"},
		"units as people type them":    {`executor: {memory: " 4GB ", memoryOverhead: "512"}, driver: {memory: 2Gi}`, "cpu: 1, memory: 4608Mi", "cpu: 1, memory: 2432Mi"},
		"Python's overhead":            {python + "executor: {memory: 4g}", "cpu: 1, memory: 5734Mi", "cpu: 1, memory: 1433Mi"},
		"R's overhead":                 {"mainApplicationFile: pi.R", "cpu: 1, memory: 1433Mi", "cpu: 1, memory: 1433Mi"},
		"the application's factor":     {python + `memoryOverheadFactor: "0.5"`, "cpu: 1, memory: 1536Mi", "cpu: 1, memory: 1536Mi"},
		"a role's factor":              {`memoryOverheadFactor: "0.5", sparkConf: {spark.executor.memoryOverheadFactor: "1"}`, "cpu: 1, memory: 2048Mi", "cpu: 1, memory: 1536Mi"},
		"a least overhead":             {"sparkConf: {spark.executor.minMemoryOverhead: 1g}", "cpu: 1, memory: 2Gi", ""},
		"pyspark memory":               {python + `sparkConf: {spark.executor.pyspark.memory: "100"}`, "cpu: 1, memory: 1533Mi", "cpu: 1, memory: 1433Mi"},
		"pyspark memory for Scala":     {"sparkConf: {spark.executor.pyspark.memory: 1g}", "cpu: 1, memory: 1408Mi", ""},
		"off-heap memory, in bytes":    {`sparkConf: {spark.memory.offHeap.enabled: "True", spark.memory.offHeap.size: "2097152"}`, "cpu: 1, memory: 1410Mi", "cpu: 1, memory: 1408Mi"},
		"off-heap memory that is off":  {"sparkConf: {spark.memory.offHeap.size: 1g}", "cpu: 1, memory: 1408Mi", ""},
		"a request for less than used": {"executor: {cores: 4, coreRequest: 500m}, driver: {cores: 2}", "cpu: 500m, memory: 1408Mi", "cpu: 2, memory: 1408Mi"},
		"fields win over sparkConf":    {`executor: {cores: 4}, sparkConf: {spark.executor.cores: "2", spark.executor.memory: 2g}`, "cpu: 4, memory: 2432Mi", ""},
		"the webhook's GPUs":           {"executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}", "cpu: 1, memory: 1408Mi, nvidia.com/gpu: 2", "cpu: 1, memory: 1408Mi"},
		"Spark's GPUs":                 {`sparkConf: {spark.executor.resource.gpu.amount: "2", spark.executor.resource.gpu.vendor: amd.com}`, "cpu: 1, memory: 1408Mi, amd.com/gpu: 2", ""},
		"sidecars":                     {"executor: {sidecars: [{name: log, resources: {requests: {cpu: 1}}}], initContainers: [{name: get, resources: {requests: {memory: 2Gi}}}]}", "cpu: 2, memory: 2Gi", ""},
		"a template": {`executor: {template: {spec: {containers: [{name: log, resources: {requests: {cpu: 100m}}},
          {name: spark-kubernetes-executor, resources: {requests: {cpu: 9, ephemeral-storage: 1Gi}}}]}}}`, "cpu: 1100m, memory: 1408Mi, ephemeral-storage: 1Gi", ""},
	} {
		t.Run(name, func(t *testing.T) {
			app := read(t, withSpec(t, c.spec))
			must(t, app.podsErr)
			for template, text := range map[*v1.PodTemplateSpec]string{app.pods.executor: c.executor, app.pods.driver: c.driver} {
				var want v1.ResourceList
				must(t, yaml.Unmarshal([]byte("{"+text+"}"), &want))
				if got := resourcehelper.PodRequests(sources.PodOf(template), resourcehelper.PodResourcesOptions{}); text != "" && !equality.Semantic.DeepEqual(got, want) {
					described, _ := yaml.Marshal(got)
					t.Errorf("the %s asks for\n%swant %s", template.Labels[roleLabel], described, text)
				}
			}
		})
	}
}

func TestConstraintsOfExecutors(t *testing.T) {
	app := read(t, withSpec(t, `
          nodeSelector: {a: app, b: app},
          sparkConf: {spark.kubernetes.scheduler.name: muster, spark.kubernetes.executor.node.selector.b: conf, spark.kubernetes.driver.node.selector.e: conf},
          executor: {nodeSelector: {c: role}, tolerations: [{key: role}], affinity: {podAntiAffinity: {}}, hostNetwork: true, priorityClassName: low,
            template: {spec: {schedulerName: other, nodeSelector: {a: template, d: template}, tolerations: [{key: template}], affinity: {nodeAffinity: {}}}}}`))
	must(t, app.podsErr)
	var want v1.PodSpec
	must(t, yaml.UnmarshalStrict([]byte(`{schedulerName: muster, restartPolicy: Never, hostNetwork: true, priorityClassName: low,
          nodeSelector: {a: app, b: conf, c: role, d: template}, tolerations: [{key: template}, {key: role}], affinity: {podAntiAffinity: {}},
          containers: [{name: spark-kubernetes-executor, ports: [{containerPort: 7079, hostPort: 7079, protocol: TCP}],
            resources: {requests: {cpu: 1, memory: 1408Mi}, limits: {memory: 1408Mi}}}]}`), &want))
	if got := app.pods.executor.Spec; !equality.Semantic.DeepEqual(got, want) {
		described, _ := yaml.Marshal(got)
		t.Errorf("the executor has\n%s", described)
	}
}

func TestNumberOfExecutors(t *testing.T) {
	for spec, want := range map[string]struct{ stored, submitted int }{
		"":                         {2, 1},
		"executor: {instances: 5}": {5, 5},
		`sparkConf: {spark.executor.instances: "3"}`:                                         {3, 3},
		"dynamicAllocation: {enabled: true}":                                                 {0, 0},
		"dynamicAllocation: {enabled: true, minExecutors: 2, initialExecutors: 3}":           {3, 3},
		"dynamicAllocation: {enabled: true, minExecutors: 2}, executor: {instances: 4}":      {4, 4},
		"dynamicAllocation: {enabled: false, minExecutors: 9}, executor: {instances: 4}":     {4, 4},
		`sparkConf: {spark.dynamicAllocation.enabled: "true"}`:                               {0, 1},
		`sparkConf: {spark.dynamicAllocation.enabled: "true", ` + minExecutorsKey + `: "6"}`: {6, 6},
	} {
		u := withSpec(t, spec)
		stored := read(t, u).pods.initial
		_, err := Makers[kind.GroupKind()](u)
		must(t, err)
		if submitted := read(t, u).pods.initial; stored != want.stored || submitted != want.submitted {
			t.Errorf("{%s} has %d executors, and after the webhook %d; want %+v", spec, stored, submitted, want)
		}
	}
}

func TestApplicationsWhosePodsCannotBeTold(t *testing.T) {
	for spec, want := range map[string]string{
		"executor: {memory: 1.5g}":                                             `gives spark.executor.memory as "1.5g"; it must be a whole number with a unit`,
		"driver: {memoryOverhead: 9999999999999p}":                             "spark.driver.memoryOverhead",
		`executor: {coreRequest: "1e-999999999"}`:                              "a number of CPUs",
		"executor: {instances: -1}":                                            "a whole number",
		`memoryOverheadFactor: "NaN"`:                                          "a fraction",
		"executor: {template: {spec: {containers: 3}}}":                        "pod template that cannot be read",
		"mode: client":                                                         `in mode "client", cannot tell`,
		"sparkConf: {" + allocatorKey + ": statefulset}":                       "cannot tell",
		`executor: {sidecars: [{resources: {limits: {cpu: "1e-999999999"}}}]}`: "exponent",
	} {
		if _, err := Makers[kind.GroupKind()](withSpec(t, spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", spec, err, want)
		}
	}
}
