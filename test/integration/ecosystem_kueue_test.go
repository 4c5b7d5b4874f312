//go:build ecosystem

package integration

import (
	"encoding/json"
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

// offer creates a queue, and returns the labels that submit to it.
func (s *story) offer(q quota) map[string]string {
	s.t.Helper()
	s.apply(`{apiVersion: v1, kind: List, items: [
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: %[1]s}, spec: {%[4]s}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %[1]s}, spec: {namespaceSelector: {},
	    resourceGroups: [{coveredResources: [cpu], flavors: [{name: %[1]s, resources: [{name: cpu, nominalQuota: %[3]d}]}]}], %[5]s}},
	  {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[2]s}, spec: {clusterQueue: %[1]s}}]}`,
		s.namespace+"-"+q.name, q.name, q.cpu, q.flavor, q.queue)
	s.await("localqueue/"+q.name, "condition=Active")
	return map[string]string{kueueQueueName: q.name}
}

// onlyWorkload waits until the story has one Workload, and names it for kubectl.
func (s *story) onlyWorkload() string {
	s.t.Helper()
	s.settled(1, kueueWorkloads, ".metadata.name")
	return strings.TrimSpace(s.kubectl("get", kueueWorkloads, "--output=name"))
}

// fragments adds nodes with nine CPUs between them, which hold only three large pods.
func (s *story) fragments(options ...nodeOption) {
	s.t.Helper()
	s.nodes(3, "cpu=3", options...)
}

var largePod = asks("cpu=2")

func (s *story) asJSON(value any) []byte {
	s.t.Helper()
	encoded, err := json.Marshal(value)
	s.must(err)
	return encoded
}

func TestEcosystemKueueGrantsQuotaButNodesAreFragmented(t *testing.T) {
	s := prepare(t, withKueue.up(t))
	writes := s.recordWrites()
	s.startMuster()
	s.fragments()
	train := s.job("train", 4, 4, s.offer(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	s.await(s.onlyWorkload(), "condition=Admitted")
	s.nodes(1, "cpu=2")
	train.runs(4)
	if paths := strings.Join(writes(), " "); strings.Contains(paths, "/workloads") || strings.Contains(paths, "/jobs") {
		t.Errorf("Muster wrote to %s", paths)
	}
}

func TestEcosystemKueueAdmitsAJobThatRunsInWavesAsAGang(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.fragments()
	train := s.job("train", 4, 5, s.offer(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	s.nodes(1, "cpu=2")
	train.runs(4)
	train.end(4, v1.PodSucceeded)
	train.runs(1)
}

func TestEcosystemKueueRequeuesAGangWhosePodsAreNotReady(t *testing.T) {
	s := begin(t, ecosystemOf(cluster.KueueController.With(
		"waitForPodsReady: {timeout: 5s, blockAdmission: true, requeuingStrategy: {backoffBaseSeconds: 1, backoffMaxSeconds: 1}}")).once(t))
	s.fragments()
	train := s.job("train", 4, 4, s.offer(quota{name: "team", cpu: 9}), largePod)
	train.waits(4, "Unschedulable")
	workload := s.onlyWorkload()
	s.await(workload, "jsonpath={.status.schedulingStats.evictions[0].reason}=PodsReadyTimeout")
	train.waits(4, "Unschedulable")
	s.nodes(1, "cpu=2")
	train.runs(4)
	s.await(workload, "condition=PodsReady")
}

func TestEcosystemKueueChoosesARackThatIsFragmented(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: %s}]}}`, rack)
	pool := nodeLabel("pool", s.namespace)
	s.fragments(pool, nodeLabel(rack, "a"))
	s.nodes(1, "cpu=2", pool, nodeLabel(rack, "b"))
	queue := s.offer(quota{name: "team", cpu: 9, flavor: "topologyName: racks, nodeLabels: {pool: " + s.namespace + "}"})
	train := s.job("train", 4, 4, queue, largePod, annotation(kueuePrefix+"podset-required-topology", rack))
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	s.nodes(1, "cpu=2", pool, nodeLabel(rack, "a"))
	train.runsOn("n1", "n2", "n3", "n5")
}

func TestEcosystemKueueAdmitsPartOfAJob(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.fragments()
	s.offer(quota{name: "team", cpu: 9})
	s.apply(`{apiVersion: batch/v1, kind: Job, spec: {parallelism: 6, completions: 6, template: %s},
	  metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: team}, annotations: {kueue.x-k8s.io/job-min-parallelism: "2"}}}`,
		s.asJSON(template("train", []podOption{largePod})))
	train := s.pods("train", 0)
	train.waits(4, "Unschedulable", `Gang "train" (Job)`)
	s.nodes(1, "cpu=2")
	train.runs(4)
}

func TestEcosystemKueueAdmitsAnOrderedStatefulSetWithoutDeadlock(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.nodes(1, "cpu=3")
	s.statefulSet(metav1.ObjectMeta{Name: "db", Labels: s.offer(quota{name: "team", cpu: 3})}, 3, appsv1.OrderedReadyPodManagement).runs(3)
	s.await(s.onlyWorkload(), "jsonpath={.status.admission.podSetAssignments[0].count}=3")
}

func TestEcosystemKueueJobNamesAPrebuiltWorkload(t *testing.T) {
	prebuild := func(s *story, count int) {
		// Kueue compares containers as they are stored, with their defaults.
		pod := v1.PodTemplate{Template: template("train", []podOption{largePod})}
		defaults.SetObjectDefaults_PodTemplate(&pod)
		s.apply(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: prebuilt},
		  spec: {queueName: team, podSets: [{name: main, count: %d, template: {spec: %s}}]}}`,
			count, s.asJSON(pod.Template.Spec))
	}
	submit := func(s *story) *crew {
		return s.job("train", 4, 4, map[string]string{kueueQueueName: "team", kueuePrefix + "prebuilt-workload-name": "prebuilt"}, largePod)
	}
	setUp := func(t *testing.T) *story {
		s := begin(t, withKueue.up(t))
		s.fragments()
		s.offer(quota{name: "team", cpu: 9})
		return s
	}
	startsWhole := func(train *crew) {
		train.waits(4, "Unschedulable", `Gang "train" (Job)`)
		train.nodes(1, "cpu=2")
		train.runs(4)
	}
	staysSuspended := func(s *story) {
		s.await("job/train", "condition=Suspended")
		s.settled(0, "pods", ".metadata.name")
	}
	t.Run("present", func(t *testing.T) {
		s := setUp(t)
		prebuild(s, 4)
		startsWhole(submit(s))
	})
	t.Run("missing", func(t *testing.T) {
		s := setUp(t)
		train := submit(s)
		staysSuspended(s)
		prebuild(s, 4)
		startsWhole(train)
	})
	t.Run("not equivalent", func(t *testing.T) {
		s := setUp(t)
		prebuild(s, 3)
		submit(s)
		s.await(s.onlyWorkload(), `jsonpath={.status.conditions[?(@.type=="Finished")].reason}=OutOfSync`)
		staysSuspended(s)
	})
}

// queuedStatefulSet runs a Parallel StatefulSet of three pods on as many nodes.
func queuedStatefulSet(t *testing.T) (*story, *crew) {
	t.Helper()
	s := begin(t, withKueue.up(t))
	s.nodes(2, "cpu=1")
	db := s.statefulSet(metav1.ObjectMeta{Name: "db", Labels: s.offer(quota{name: "team", cpu: 9})}, 3, appsv1.ParallelPodManagement)
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`)
	s.nodes(1, "cpu=1")
	db.runs(3)
	return s, db
}

// allGated waits until the crew is that many pods, all behind a scheduling gate.
func (c *crew) allGated(count int) {
	c.t.Helper()
	c.eventually(func() error {
		bound, pending := c.census()
		held := 0
		for _, pod := range pending {
			held += min(1, len(pod.Spec.SchedulingGates))
		}
		if held != count || len(bound)+len(pending) != count {
			return fmt.Errorf("%s has %d pods bound, %d pending and %d gated, want only %d gated", c.name, len(bound), len(pending), held, count)
		}
		return nil
	})
}

func TestEcosystemKueueStatefulSetStartsWholeAfterLosingAllItsPods(t *testing.T) {
	s, db := queuedStatefulSet(t)
	s.kubectl("cordon", "n3")
	// A finalizer keeps all three until each is ending, so that none is a lone replacement.
	pods := []string{"db-0", "db-1", "db-2"}
	for _, name := range pods {
		s.update(name, "", func(pod *v1.Pod) { pod.Finalizers = append(pod.Finalizers, "example.com/keep") })
	}
	s.remove(pods...)
	for _, name := range pods {
		s.update(name, "", func(pod *v1.Pod) { pod.Finalizers = nil })
	}
	db.waits(3, "Unschedulable")
	s.kubectl("uncordon", "n3")
	db.runs(3)
}

func TestEcosystemKueueStatefulSetStartsWholeWhenReactivated(t *testing.T) {
	s, db := queuedStatefulSet(t)
	workload := s.onlyWorkload()
	s.kubectl("patch", workload, "--type=merge", `--patch={"spec": {"active": false}}`)
	db.allGated(3)
	s.kubectl("cordon", "n3")
	s.kubectl("patch", workload, "--type=merge", `--patch={"spec": {"active": true}}`)
	db.waits(3, "Unschedulable")
	s.kubectl("uncordon", "n3")
	db.runs(3)
}

// Kueue lets a StatefulSet be scaled only to zero and from zero.
func (s *story) scaleToZero(statefulSet string) (workload string) {
	s.t.Helper()
	s.kubectl("scale", statefulSet, "--replicas=0")
	s.await(statefulSet, "jsonpath={.status.replicas}=0")
	workload = s.onlyWorkload()
	s.await(workload, `jsonpath={.status.conditions[?(@.type=="QuotaReserved")].reason}=OnHold`)
	return workload
}

func TestEcosystemKueueStatefulSetStartsWholeWhenScaledBackUp(t *testing.T) {
	s, db := queuedStatefulSet(t)
	s.scaleToZero("statefulset/db")
	s.kubectl("cordon", "n3")
	s.kubectl("scale", "statefulset/db", "--replicas=3")
	db.waits(3, "Unschedulable")
	s.kubectl("uncordon", "n3")
	db.runs(3)
}

func TestEcosystemKueueStatefulSetStartsWholeAtItsNewSize(t *testing.T) {
	s, db := queuedStatefulSet(t)
	// The Workload on hold keeps its count: Kueue would finish it as OutOfSync and leave the pods gated.
	workload := s.scaleToZero("statefulset/db")
	s.kubectl("patch", workload, "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	s.kubectl("delete", workload, "--timeout="+patience.String())
	s.kubectl("scale", "statefulset/db", "--replicas=5")
	db.waits(5, "Unschedulable")
	s.nodes(1, "cpu=2")
	db.runs(5)
}

func TestEcosystemKueueStatefulSetMovesToAnotherQueue(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.nodes(2, "cpu=1")
	s.offer(quota{name: "large", cpu: 3})
	db := s.statefulSet(metav1.ObjectMeta{Name: "db", Labels: s.offer(quota{name: "small", cpu: 2})}, 3, appsv1.ParallelPodManagement)
	db.allGated(3)
	s.kubectl("label", "statefulset", "db", "--overwrite", kueueQueueName+"=large")
	db.waits(3, "Unschedulable", `Gang "db" (StatefulSet)`)
	s.nodes(1, "cpu=1")
	db.runs(3)
}

func TestEcosystemKueuePodGroupIsAGang(t *testing.T) {
	s := begin(t, withKueue.up(t))
	s.fragments()
	s.offer(quota{name: "team", cpu: 9})
	group := s.pods("group", 4, largePod,
		label(kueueQueueName, "team"), label(kueuePrefix+"pod-group-name", "group"), annotation(kueuePrefix+"pod-group-total-count", "4"))
	group.waits(4, "Unschedulable", `Gang "group" (Workload)`)
	s.nodes(1, "cpu=2")
	group.runs(4)
}

func TestEcosystemMultiKueueJobIsAGangOnTheWorkerAlone(t *testing.T) {
	worker := begin(t, withKueue.up(t))
	worker.fragments()
	worker.offer(quota{name: "team", cpu: 9})

	manager := prepare(t, ecosystemOf(cluster.KueueController).once(t))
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
	queue := manager.offer(quota{name: "team", cpu: 9, queue: "admissionChecksStrategy: {admissionChecks: [{name: dispatch}]}"})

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

	manager.settled(0, "pods", ".metadata.name")
	if paths := writes(); len(paths) > 0 {
		t.Errorf("the manager's Muster wrote to %s", paths)
	}
}
