package integration

import (
	"os"
	"strings"
	"testing"
)

func TestKubectlFitAgreesWithTheScheduler(t *testing.T) {
	f := startFixture(t, operators)
	f.plugin().says("fit -f "+examplePath("job"), 2, "would wait", "0 of 8 pods fit")
	f.nodes(2, "cpu=8 gpu=4", nodeLabel("example.com/rack", "a"))
	p := f.as("reader", `"*"`, true)

	for example, phrases := range map[string][]string{
		"job":                       {"job/train would start now, with 8 of 8 pods", "n1 (4 pods), n2 (4 pods)"},
		"deployment":                {"deployment/quorum would start now, with 5 of 5 pods"},
		"statefulset":               {"statefulset/shards would start now, with 4 of 4 pods"},
		"labels":                    {"pair would start now, with 2 of 2 pods"},
		"roles":                     {"cluster would start now, with 5 of 5 pods"},
		"topology":                  {"job/ring would start now"},
		"coscheduling":              {"podgroup/mpi would start now, with 4 of 4 pods"},
		"operators/volcano":         {"podgroup/train would start now, with 5 of 5 pods"},
		"operators/spark":           {"podgroup/pi-pg would start now, with 1 of 1 pod"},
		"operators/jobset":          {"jobset/train would start now, with 5 of 5 pods", `makes "report" later`},
		"operators/leaderworkerset": {"serve:group-0 would start now, with 3 of 3", "serve:group-1 would start now, with 3 of 3"},
		"operators/mpijob":          {"mpijob/mpi would start now, with 3 of 3 pods"},
		"operators/pytorchjob":      {"pytorchjob/torch would start now, with 4 of 4 pods"},
		"operators/raycluster":      {"raycluster/ray would start now, with 4 of 4 pods"},
		"operators/rayjob":          {"raycluster/tune would start now, with 4 of 4 pods"},
	} {
		p.says("fit -f "+examplePath(example), 0, phrases...)
	}
	p.says("fit -o json -f "+examplePath("job"), 0, `"placed": 8`, "!victims")
	p.says("fit -f "+examplePath("operators/trainjob"), 1, "trainjob/train: cannot tell which pods it makes")

	fit := func(manifest string, code int, phrases ...string) {
		t.Helper()
		p.reading(manifest).says("fit -f -", code, phrases...)
	}
	gpu := requests("gpu=1")
	job, err := os.ReadFile(examplePath("job"))
	f.must(err)
	fit("\ufeff"+strings.ReplaceAll("---\n"+string(job)+"---\n", "\n", "\r\n"), 0, "8 of 8 pods")
	fit(strings.Replace(string(job), "parallelism", "paralelism", 1), 1, `unknown field "spec.paralelism"`)
	fit(`{"apiVersion": "v1", "kind": "List", "items": [`+f.jobManifest("a", 5, nil, gpu)+","+f.jobManifest("b", 5, nil, gpu)+"]}", 2,
		"job/a would start now", "job/b would wait: Unschedulable", "3 of 5 pods fit", "1 more node like n1")
	fit(f.jobManifest("elastic", 11, minCount("4"), gpu), 0, "with 8 of 11 pods")
	fit(f.jobManifest("loose", 11, minCount("1"), gpu), 2, "job/loose is no gang: 8 of 11 pods would start")
	fit(f.jobManifest("wrong", 2, minCount("3")), 2, "InvalidValue", "never runs more than 2")
	fit(f.jobManifest("orphan", 2, nil, inCoschedulingGroup("absent")), 2, "PodGroupNotFound")
	fit(f.jobManifest("Two Words", 2, nil), 1, "is no name for a Job")
	fit(f.jobManifest("stock", 2, nil, scheduledBy("")), 1, "schedulerName: muster")

	f.devices("n2", "nodeName: n2", 3)
	devices := f.deviceTemplate()
	fit(f.jobManifest("dra", 3, nil, devices), 0, "Fits on: n2 (3 pods)")
	fit(f.jobManifest("dra", 4, nil, devices), 2, "3 of 4 pods fit", "cannot allocate all claims")
	fit(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: near}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer,
  allowedTopologies: [{matchLabelExpressions: [{key: kubernetes.io/hostname, values: [n2]}]}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  podManagementPolicy: Parallel
  replicas: 2
  template: {spec: {schedulerName: muster, containers: [{name: main, image: busybox}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: near, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`, 0, "Fits on: n2 (2 pods)")

	first := f.jobManifest("first", 6, nil, gpu)
	f.apply("%s", first)
	(&podSet{fixture: f, name: "first"}).runs(6)
	fit(first, 0, "job/first exists", "6 of 6 pods")
	second := f.jobManifest("second", 3, nil, gpu)
	figures := "2 of 3 pods fit; the other, second-"
	fit(second, 2, figures, "In use by: job/first (6 pods)")
	f.apply("%s", second)
	f.event("Job/second", "Unschedulable", figures)
	p.says("why -o yaml job/second", 0, "Unschedulable")
	p.says("nodes -o json", 0, `"n1"`)

	f.gang("ring", 2, gpu).runs(2)
	fit(f.jobManifest("more", 2, nil, gpu, inGang("ring", 2)), 2, "no room for more of its pods")
}

func TestNativeGroupsInKubectl(t *testing.T) {
	f := startFixture(t, native)
	f.nodes(1, "cpu=8 gpu=5")
	p := f.plugin()
	p.says("fit -f "+examplePath("podgroup"), 0, "podgroup/elastic would start now, with 5 of 6 pods")
	p.says("fit -f "+examplePath("workload"), 0, "sweep", "would start now, with 4 of 4 pods")
	f.podGroup("train", gangPolicy(6))
	f.job("workers", 6, 6, nil, requests("gpu=1"), inPodGroup("train")).waits(6, "Unschedulable")
	p.says("get", 0, "train PodGroup 0 6 6 Waiting")
	p.says("why job/workers", 0, "Gang: train (PodGroup)", "1 more node like n1")
	f.as("tenant", "pods, jobs, events", false).says("why train", 0, "there is no room for 6 pods", "you may not list podgroups.scheduling.k8s.io")

	f.urgent()
	f.workload("ranked", "{name: main, priorityClassName: urgent, "+gangPolicy(1)+"}")
	f.pods("ranked", 1, label("muster.dev/workload", "ranked")).runs(1)
	p.says("get", 0, "ranked Workload 1 1 1 Running")
	f.pods("low", 1, requests("gpu=5")).runs(1)
	group := `{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: high}, spec: {priorityClassName: urgent, ` + gangPolicy(2) + "}}\n---\n"
	p.reading("---\n"+group+f.jobManifest("high", 2, nil, requests("gpu=1"), inPodGroup("high"))).says("fit -f -", 0, "would start by preemption")
}
