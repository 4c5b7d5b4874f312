package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"muster.dev/muster/test/cluster"
)

// releaseNamespace is not the kustomize base's, so that a template that names that one fails.
const releaseNamespace = "scheduling"

const (
	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:` + releaseNamespace + `:muster-scheduler"]}]`
	// As on GKE, a critical pod needs a quota.
	admissionConfig = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins: [{name: ResourceQuota, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: ResourceQuotaConfiguration,
  limitedResources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]}]}}]`
	releaseValues = allMonitoring + `
schedulerNames: [muster, volcano]
musterArgs: {searchBudget: 3000000, reservation: {after: 1ms}, repair: {after: 1s}}
plugins: [{name: AcceleratorPacking, weight: 8}]
pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
extraArgs: [-v=3]`
)

func TestChartInstallsASchedulerThatIsForbiddenNothing(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"audit.yaml": auditPolicy, "admission.yaml": admissionConfig} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s := prepare(t, private(t, cluster.Options{Version: version, APIServerFlags: []string{
		"--audit-policy-file=" + filepath.Join(dir, "audit.yaml"),
		"--audit-log-path=" + filepath.Join(dir, "audit.log"),
		"--admission-control-config-file=" + filepath.Join(dir, "admission.yaml"),
	}}))
	s.kubectl("create", "namespace", releaseNamespace)
	s.kubectl("label", "namespace", releaseNamespace, "pod-security.kubernetes.io/enforce=restricted")
	s.must(s.InstallChart(s.ctx, releaseNamespace, ""))
	first := s.releasedPod("")
	s.must(s.Install(s.ctx, cluster.ServiceMonitor, cluster.PrometheusRule))
	s.must(s.InstallChart(s.ctx, releaseNamespace, releaseValues))
	pod := s.releasedPod(first.Annotations["checksum/config"])

	stuck := s.parallelSet("stuck", 3, selecting(v1.LabelHostname, "n1")).halfBind(3)
	s.runAsKubeletWould(pod)
	if config, err := s.muster.Get(s.ctx, "/configz"); !contains(config, []string{`"searchBudget":3000000`, `"weight":8`, "MostAllocated"}) {
		t.Errorf("Muster does not run with the values: %s (%v)", config, err)
	}
	s.evicted(1, "stuck-0")
	stuck.waits(3, "Unschedulable")

	s.nodes(2, "cpu=2 gpu=1", nodeLabel("pool", "gpu"))
	inPool := selecting("pool", "gpu")
	s.devices("n2", "nodeName: n2", 1)
	s.devices("n3", "nodeName: n3", 1)
	s.localVolume("n2")
	s.apply(slowVolume + `
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: local}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	train := s.pods("train", 0, inGang("train", 2), inPool, s.deviceTemplate(), asks("cpu=2 gpu=1"))
	train.add(1, mounting("local"))
	train.add(1, mounting("data"))
	train.waits(2, "Preparing")
	s.provision()
	train.runsOn("n2", "n3")
	s.allocated(2)

	urgent := s.job("urgent", 2, 2, nil, inPool, asks("cpu=2 gpu=1"), scheduledBy("volcano"), s.urgent())
	s.evicted(2, "train-")
	urgent.runsOn("n2", "n3")

	// Some metrics are served only while room is held.
	urgent.end(1, v1.PodSucceeded)
	s.gang("next", 2, inPool, asks("cpu=2 gpu=1")).waits(2, "Unschedulable", reserved)
	s.checkMonitoring(pod)

	s.muster.Stop()
	s.checkAudit(filepath.Join(dir, "audit.log"), "create leases", "update leases", "create pods/binding", "patch pods/status", "create events",
		"update persistentvolumes", "update persistentvolumeclaims", "update resourceclaims/status", "delete pods", "create pods/eviction",
		"create tokenreviews", "create subjectaccessreviews")

	_, err := s.Helm(s.ctx, "", "uninstall", "muster", "--namespace", releaseNamespace)
	s.must(err)
	if left := s.kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "--all-namespaces", "--output=name"); strings.Contains(left, "muster") {
		t.Errorf("Muster's rights outlast it:\n%s", left)
	}
}

// releasedPod waits until a pod of the Deployment has passed admission, with
// another configuration than the given one. No scheduler is there to place it.
func (s *story) releasedPod(oldChecksum string) (pod v1.Pod) {
	s.t.Helper()
	s.eventually(func() error {
		pods, err := s.Client.CoreV1().Pods(releaseNamespace).List(s.ctx, metav1.ListOptions{})
		s.must(err)
		for _, pod = range pods.Items {
			if pod.Annotations["checksum/config"] != oldChecksum {
				return nil
			}
		}
		return fmt.Errorf("no new pod: %s", s.kubectl("get", "events", "--namespace", releaseNamespace))
	})
	return pod
}

// runAsKubeletWould starts Muster with a pod's arguments and files, and tries its probes.
func (s *story) runAsKubeletWould(pod v1.Pod) {
	s.t.Helper()
	container, dir := pod.Spec.Containers[0], s.t.TempDir()
	config, err := s.Client.CoreV1().ConfigMaps(pod.Namespace).Get(s.ctx, pod.Spec.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	s.must(err)
	s.flags = container.Args
	for name, content := range config.Data {
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		for i, flag := range s.flags {
			s.flags[i] = strings.Replace(flag, "="+path.Join(container.VolumeMounts[0].MountPath, name), "="+filepath.Join(dir, name), 1)
		}
	}
	s.startMuster()
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		_, err := s.muster.GetAs(s.ctx, "", probe.HTTPGet.Path)
		s.must(err)
	}
}

// checkAudit reads what Muster asked of the API server, since it need not log every refusal.
func (s *story) checkAudit(log string, wanted ...string) {
	s.t.Helper()
	made := sets.New[string]()
	for line := range strings.Lines(s.readFile(log)) {
		if !strings.HasSuffix(line, "\n") {
			break // It is still being written.
		}
		var event auditv1.Event
		s.must(json.Unmarshal([]byte(line), &event))
		if event.Annotations["authorization.k8s.io/decision"] != "allow" || event.ResponseStatus.Code == http.StatusForbidden {
			s.t.Errorf("forbidden: %s %s", event.Verb, event.RequestURI)
		}
		if event.ObjectRef != nil {
			made.Insert(event.Verb + " " + path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource))
		}
	}
	if missing := sets.New(wanted...).Difference(made); missing.Len() > 0 {
		s.t.Errorf("the story did not make Muster %q; it made it %q", sets.List(missing), sets.List(made))
	}
}
