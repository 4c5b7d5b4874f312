//go:build ecosystem

package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	defaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"muster.dev/muster/test/cluster"
)

const (
	kueuePrefix    = "kueue.x-k8s.io/"
	kueueQueueName = kueuePrefix + "queue-name"
	kueueWorkloads = "workloads.kueue.x-k8s.io"
)

var withKueue = ecosystemOf(cluster.KueueController)

// quota describes a LocalQueue with a ClusterQueue and a ResourceFlavor of its own.
type quota struct {
	name          string
	cpu           int
	flavor, queue string // More of the specs of the ResourceFlavor and the ClusterQueue.
}

// createQueue creates a queue, and returns the labels that submit to it.
func (f *fixture) createQueue(q quota) map[string]string {
	f.t.Helper()
	f.apply(`{apiVersion: v1, kind: List, items: [
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: %[1]s}, spec: {%[4]s}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %[1]s}, spec: {namespaceSelector: {},
	    resourceGroups: [{coveredResources: [cpu], flavors: [{name: %[1]s, resources: [{name: cpu, nominalQuota: %[3]d}]}]}], %[5]s}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[2]s}, spec: {clusterQueue: %[1]s}}]}`,
		f.namespace+"-"+q.name, q.name, q.cpu, q.flavor, q.queue)
	f.await("localqueue/"+q.name, "condition=Active")
	return map[string]string{kueueQueueName: q.name}
}

// onlyWorkload waits until the test has one Workload, and names it for kubectl.
func (f *fixture) onlyWorkload() string {
	f.t.Helper()
	f.fieldIsSet(1, kueueWorkloads, ".metadata.name")
	return strings.TrimSpace(f.kubectl("get", kueueWorkloads, "--output=name"))
}

// fragmentedNodes adds nodes with nine CPUs between them, which hold only three large pods.
func (f *fixture) fragmentedNodes(options ...nodeOption) {
	f.t.Helper()
	f.nodes(3, "cpu=3", options...)
}

var largePod = requests("cpu=2")

func TestEcosystemKueueGrantsQuotaButNodesAreFragmented(t *testing.T) {
	f := newFixture(t, withKueue.up(t))
	writes := f.recordWrites()
	f.startMuster()
	f.fragmentedNodes()
	train := f.job("train", 4, 4, f.createQueue(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	f.await(f.onlyWorkload(), "condition=Admitted")
	f.nodes(1, "cpu=2")
	train.runs(4)
	if paths := strings.Join(writes(), " "); strings.Contains(paths, "/workloads") || strings.Contains(paths, "/jobs") {
		t.Errorf("Muster wrote to %s", paths)
	}
}

func TestEcosystemKueueRecipe(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.nodes(3, "gpu=3")
	f.example("kueue")
	f.event("Job/train", "Unschedulable", "3 of 4 pods fit")
	f.fieldIsSet(0, "pods", ".spec.nodeName")
	f.nodes(1, "gpu=2")
	f.fieldIsSet(4, "pods", ".spec.nodeName")
}

func TestEcosystemKueueElasticJobReplacesAPodWhileItWaitsForQuota(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.nodes(1, "cpu=4")
	f.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train, labels: %s, annotations: {kueue.x-k8s.io/elastic-job: "true", muster.dev/min-count: all}},
	  spec: {parallelism: 2, completions: 9, template: %s}}`, f.asJSON(f.createQueue(quota{name: "team", cpu: 2})), f.asJSON(template("train", nil)))
	train := f.pods("train", 0)
	train.runs(2)
	f.kubectl("patch", "job", "train", `--patch={"spec": {"parallelism": 4}}`)
	f.fieldIsSet(2, "pods", ".spec.schedulingGates[0].name")
	train.end(1, v1.PodFailed)
	train.runs(2)
}

func TestEcosystemKueueAdmitsAJobThatRunsInWavesAsAGang(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.fragmentedNodes()
	train := f.job("train", 4, 5, f.createQueue(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	f.nodes(1, "cpu=2")
	train.runs(4)
	train.end(4, v1.PodSucceeded)
	train.runs(1)
}

func TestEcosystemKueueRequeuesAGangWhosePodsAreNotReady(t *testing.T) {
	f := startFixture(t, ecosystemOf(cluster.KueueController.With(
		"waitForPodsReady: {timeout: 5s, blockAdmission: true, requeuingStrategy: {backoffBaseSeconds: 1, backoffMaxSeconds: 1}}")).once(t))
	f.fragmentedNodes()
	train := f.job("train", 4, 4, f.createQueue(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable")
	workload := f.onlyWorkload()
	f.await(workload, "jsonpath={.status.schedulingStats.evictions[0].reason}=PodsReadyTimeout")
	train.waits(4, "Unschedulable")
	f.nodes(1, "cpu=2")
	train.runs(4)
	f.await(workload, "condition=PodsReady")
}

func TestEcosystemKueueChoosesARackThatIsFragmented(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: %s}]}}`, rack)
	pool := nodeLabel("pool", f.namespace)
	f.fragmentedNodes(pool, nodeLabel(rack, "a"))
	f.nodes(1, "cpu=2", pool, nodeLabel(rack, "b"))
	queue := f.createQueue(quota{name: "team", cpu: 9, flavor: "topologyName: racks, nodeLabels: {pool: " + f.namespace + "}"})
	train := f.job("train", 4, 4, queue, largePod, annotation(kueuePrefix+"podset-required-topology", rack))
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	f.nodes(1, "cpu=2", pool, nodeLabel(rack, "a"))
	train.runsOn("n1", "n2", "n3", "n5")
}

func TestEcosystemKueueAdmitsPartOfAJob(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.fragmentedNodes()
	f.createQueue(quota{name: "team", cpu: 9})
	f.apply(`{apiVersion: batch/v1, kind: Job, spec: {parallelism: 6, completions: 6, template: %s},
	  metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}, annotations: {kueue.x-k8s.io/job-min-parallelism: "2"}}}`,
		f.asJSON(template("train", []podOption{largePod})))
	train := f.pods("train", 0)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	f.nodes(1, "cpu=2")
	train.runs(4)
}

func TestEcosystemKueueAdmitsAnOrderedStatefulSetWithoutDeadlock(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.nodes(1, "cpu=3")
	f.statefulSet(metav1.ObjectMeta{Name: "db", Labels: f.createQueue(quota{name: "team", cpu: 3})}, 3, appsv1.OrderedReadyPodManagement).runs(3)
	f.await(f.onlyWorkload(), "jsonpath={.status.admission.podSetAssignments[0].count}=3")
}

func TestEcosystemKueueJobNamesAPrebuiltWorkload(t *testing.T) {
	prebuild := func(f *fixture, count int) {
		// Kueue compares containers as they are stored, with their defaults.
		pod := v1.PodTemplate{Template: template("train", []podOption{largePod})}
		defaults.SetObjectDefaults_PodTemplate(&pod)
		f.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: prebuilt},
		  spec: {queueName: team, podSets: [{name: main, count: %d, template: {spec: %s}}]}}`,
			count, f.asJSON(pod.Template.Spec))
	}
	submit := func(f *fixture) *podSet {
		return f.job("train", 4, 4, map[string]string{kueueQueueName: "team", kueuePrefix + "prebuilt-workload-name": "prebuilt"}, largePod)
	}
	setUp := func(t *testing.T) *fixture {
		f := startFixture(t, withKueue.up(t))
		f.fragmentedNodes()
		f.createQueue(quota{name: "team", cpu: 9})
		return f
	}
	startsWhole := func(train *podSet) {
		train.waits(4, "Unschedulable", `Gang "train" (Job)`)
		train.nodes(1, "cpu=2")
		train.runs(4)
	}
	staysSuspended := func(f *fixture) {
		f.await("job/train", "condition=Suspended")
		f.fieldIsSet(0, "pods", ".metadata.name")
	}
	t.Run("present", func(t *testing.T) {
		f := setUp(t)
		prebuild(f, 4)
		startsWhole(submit(f))
	})
	t.Run("missing", func(t *testing.T) {
		f := setUp(t)
		train := submit(f)
		staysSuspended(f)
		prebuild(f, 4)
		startsWhole(train)
	})
	t.Run("not equivalent", func(t *testing.T) {
		f := setUp(t)
		prebuild(f, 3)
		submit(f)
		f.await(f.onlyWorkload(), `jsonpath={.status.conditions[?(@.type=="Finished")].reason}=OutOfSync`)
		staysSuspended(f)
	})
}

// queuedStatefulSet runs a Parallel StatefulSet of three pods on as many nodes.
func queuedStatefulSet(t *testing.T) (*fixture, *podSet) {
	t.Helper()
	f := startFixture(t, withKueue.up(t))
	f.nodes(2, "cpu=1")
	db := f.statefulSet(metav1.ObjectMeta{Name: "db", Labels: f.createQueue(quota{name: "team", cpu: 9})}, 3, appsv1.ParallelPodManagement)
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`)
	f.nodes(1, "cpu=1")
	db.runs(3)
	return f, db
}

// allGated waits until the pod set is that many pods, all behind a scheduling gate.
func (p *podSet) allGated(count int) {
	p.t.Helper()
	p.eventually(func() error {
		bound, pending := p.list()
		held := 0
		for _, pod := range pending {
			held += min(1, len(pod.Spec.SchedulingGates))
		}
		if held != count || len(bound)+len(pending) != count {
			return fmt.Errorf("%s has %d pods bound, %d pending and %d gated, want only %d gated", p.name, len(bound), len(pending), held, count)
		}
		return nil
	})
}

func TestEcosystemKueueStatefulSetStartsWholeAfterLosingAllItsPods(t *testing.T) {
	f, db := queuedStatefulSet(t)
	f.kubectl("cordon", "n3")
	// A finalizer keeps all three until each is ending, so that none is a lone replacement.
	pods := []string{"db-0", "db-1", "db-2"}
	for _, name := range pods {
		f.update(name, "", func(pod *v1.Pod) { pod.Finalizers = append(pod.Finalizers, "example.com/keep") })
	}
	f.remove(pods...)
	for _, name := range pods {
		f.update(name, "", func(pod *v1.Pod) { pod.Finalizers = nil })
	}
	db.waits(3, "Unschedulable")
	f.kubectl("uncordon", "n3")
	db.runs(3)
}

func TestEcosystemKueueStatefulSetStartsWholeWhenReactivated(t *testing.T) {
	f, db := queuedStatefulSet(t)
	workload := f.onlyWorkload()
	f.kubectl("patch", workload, "--type=merge", `--patch={"spec": {"active": false}}`)
	db.allGated(3)
	f.kubectl("cordon", "n3")
	f.kubectl("patch", workload, "--type=merge", `--patch={"spec": {"active": true}}`)
	db.waits(3, "Unschedulable")
	f.kubectl("uncordon", "n3")
	db.runs(3)
}

// Kueue lets a StatefulSet be scaled only to zero and from zero.
func (f *fixture) scaleToZero(statefulSet string) (workload string) {
	f.t.Helper()
	f.kubectl("scale", statefulSet, "--replicas=0")
	f.await(statefulSet, "jsonpath={.status.replicas}=0")
	workload = f.onlyWorkload()
	f.await(workload, `jsonpath={.status.conditions[?(@.type=="QuotaReserved")].reason}=OnHold`)
	return workload
}

func TestEcosystemKueueStatefulSetStartsWholeWhenScaledBackUp(t *testing.T) {
	f, db := queuedStatefulSet(t)
	f.scaleToZero("statefulset/db")
	f.kubectl("cordon", "n3")
	f.kubectl("scale", "statefulset/db", "--replicas=3")
	db.waits(3, "Unschedulable")
	f.kubectl("uncordon", "n3")
	db.runs(3)
}

func TestEcosystemKueueStatefulSetStartsWholeAtItsNewSize(t *testing.T) {
	f, db := queuedStatefulSet(t)
	// The Workload on hold keeps its count: Kueue would finish it as OutOfSync and leave the pods gated.
	workload := f.scaleToZero("statefulset/db")
	f.kubectl("patch", workload, "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	f.kubectl("delete", workload, "--timeout="+waitTimeout.String())
	f.kubectl("scale", "statefulset/db", "--replicas=5")
	db.waits(5, "Unschedulable")
	f.nodes(1, "cpu=2")
	db.runs(5)
}

func TestEcosystemKueueStatefulSetMovesToAnotherQueue(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.nodes(2, "cpu=1")
	f.createQueue(quota{name: "large", cpu: 3})
	db := f.statefulSet(metav1.ObjectMeta{Name: "db", Labels: f.createQueue(quota{name: "small", cpu: 2})}, 3, appsv1.ParallelPodManagement)
	db.allGated(3)
	f.kubectl("label", "statefulset", "db", "--overwrite", kueueQueueName+"=large")
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`)
	f.nodes(1, "cpu=1")
	db.runs(3)
}

func TestEcosystemKueuePodGroupIsAGang(t *testing.T) {
	f := startFixture(t, withKueue.up(t))
	f.fragmentedNodes()
	f.createQueue(quota{name: "team", cpu: 9})
	group := f.pods("group", 4, largePod,
		label(kueueQueueName, "team"), label(kueuePrefix+"pod-group-name", "group"), annotation(kueuePrefix+"pod-group-total-count", "4"))
	group.waits(4, "Unschedulable", `Gang "group" (Workload)`)
	f.nodes(1, "cpu=2")
	group.runs(4)
}

func TestEcosystemMultiKueueJobIsAGangOnTheWorkerAlone(t *testing.T) {
	worker := startFixture(t, withKueue.up(t))
	worker.fragmentedNodes()
	worker.createQueue(quota{name: "team", cpu: 9})

	manager := newFixture(t, ecosystemOf(cluster.KueueController).once(t))
	manager.namespace = worker.namespace
	manager.kubectl("create", "namespace", manager.namespace)
	writes := manager.recordWrites()
	manager.startMuster()
	manager.nodes(1, "cpu=9")
	manager.kubectl("create", "secret", "generic", "worker", "--namespace", cluster.KueueNamespace, "--from-file=kubeconfig="+worker.Kubeconfig)
	manager.apply(`{apiVersion: v1, kind: List, items: [
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: MultiKueueCluster, metadata: {name: worker},
	    spec: {clusterSource: {kubeConfig: {locationType: Secret, location: worker}}}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: MultiKueueConfig, metadata: {name: workers}, spec: {clusters: [worker]}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: dispatch},
	    spec: {controllerName: kueue.x-k8s.io/multikueue, parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: workers}}}]}`)
	queue := manager.createQueue(quota{name: "team", cpu: 9, queue: "admissionChecksStrategy: {admissionChecks: [{name: dispatch}]}"})

	manager.job("train", 4, 4, queue, largePod)
	manager.await("job/train", "jsonpath={.spec.managedBy}=kueue.x-k8s.io/multikueue")
	train := worker.pods("train", 0)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	manager.await("job/train", "jsonpath={.status.active}=4")
	worker.nodes(1, "cpu=2")
	train.runs(4)
	manager.await("job/train", "jsonpath={.status.ready}=4")
	train.end(4, v1.PodSucceeded)
	manager.await("job/train", "condition=Complete")

	manager.fieldIsSet(0, "pods", ".metadata.name")
	if paths := writes(); len(paths) > 0 {
		t.Errorf("the manager's Muster wrote to %s", paths)
	}
}
