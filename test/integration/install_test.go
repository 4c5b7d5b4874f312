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
	f := newFixture(t, privatePlane(t, cluster.Options{Version: version, APIServerFlags: []string{
		"--audit-policy-file=" + filepath.Join(dir, "audit.yaml"),
		"--audit-log-path=" + filepath.Join(dir, "audit.log"),
		"--admission-control-config-file=" + filepath.Join(dir, "admission.yaml"),
	}}))
	f.kubectl("create", "namespace", releaseNamespace)
	f.kubectl("label", "namespace", releaseNamespace, "pod-security.kubernetes.io/enforce=restricted")
	f.must(f.InstallChart(f.ctx, releaseNamespace, ""))
	first := f.installedPod("")
	f.must(f.Install(f.ctx, cluster.ServiceMonitor, cluster.PrometheusRule))
	f.must(f.InstallChart(f.ctx, releaseNamespace, releaseValues))
	pod := f.installedPod(first.Annotations["checksum/config"])

	stuck := f.parallelSet("stuck", 3, selecting(v1.LabelHostname, "n1")).bindOnePod(3)
	f.runAsKubeletWould(pod)
	if config, err := f.muster.Get(f.ctx, "/configz"); !contains(config, []string{`"searchBudget":3000000`, `"weight":8`, "MostAllocated"}) {
		t.Errorf("Muster does not run with the values: %s (%v)", config, err)
	}
	f.evicted(1, "stuck-0")
	stuck.waits(3, "Unschedulable")

	f.nodes(2, "cpu=2 gpu=1", nodeLabel("pool", "gpu"))
	inPool := selecting("pool", "gpu")
	f.devices("n2", "nodeName: n2", 1)
	f.devices("n3", "nodeName: n3", 1)
	f.localVolume("n2")
	f.apply(slowVolume + `
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: local}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	train := f.pods("train", 0, inGang("train", 2), inPool, f.deviceTemplate(), requests("cpu=2 gpu=1"))
	train.add(1, mounting("local"))
	train.add(1, mounting("data"))
	train.waits(2, "Preparing")
	f.provision()
	train.runsOn("n2", "n3")
	f.allocated(2)

	urgent := f.job("urgent", 2, 2, nil, inPool, requests("cpu=2 gpu=1"), scheduledBy("volcano"), f.urgent())
	f.evicted(2, "train-")
	urgent.runsOn("n2", "n3")

	// Some metrics are served only while room is held.
	urgent.end(1, v1.PodSucceeded)
	f.gang("next", 2, inPool, requests("cpu=2 gpu=1")).waits(2, "Unschedulable", reserved)
	f.checkMonitoring(pod)

	f.muster.Stop()
	f.checkAudit(filepath.Join(dir, "audit.log"), "create leases", "update leases", "create pods/binding", "patch pods/status", "create events",
		"update persistentvolumes", "update persistentvolumeclaims", "update resourceclaims/status", "delete pods", "create pods/eviction",
		"create tokenreviews", "create subjectaccessreviews")

	_, err := f.Helm(f.ctx, "", "uninstall", "muster", "--namespace", releaseNamespace)
	f.must(err)
	if left := f.kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "--all-namespaces", "--output=name"); strings.Contains(left, "muster") {
		t.Errorf("Muster's rights outlast it:\n%s", left)
	}
}

// installedPod waits until a pod of the Deployment has passed admission, with
// another configuration than the given one. No scheduler is there to place it.
func (f *fixture) installedPod(oldChecksum string) (pod v1.Pod) {
	f.t.Helper()
	f.eventually(func() error {
		pods, err := f.Client.CoreV1().Pods(releaseNamespace).List(f.ctx, metav1.ListOptions{})
		f.must(err)
		for _, pod = range pods.Items {
			if pod.Annotations["checksum/config"] != oldChecksum {
				return nil
			}
		}
		return fmt.Errorf("no new pod: %s", f.kubectl("get", "events", "--namespace", releaseNamespace))
	})
	return pod
}

// runAsKubeletWould starts Muster with a pod's arguments and files, and tries its probes.
func (f *fixture) runAsKubeletWould(pod v1.Pod) {
	f.t.Helper()
	container, dir := pod.Spec.Containers[0], f.t.TempDir()
	config, err := f.Client.CoreV1().ConfigMaps(pod.Namespace).Get(f.ctx, pod.Spec.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	f.must(err)
	f.flags = container.Args
	for name, content := range config.Data {
		f.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		for i, flag := range f.flags {
			f.flags[i] = strings.Replace(flag, "="+path.Join(container.VolumeMounts[0].MountPath, name), "="+filepath.Join(dir, name), 1)
		}
	}
	f.startMuster()
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		_, err := f.muster.GetAs(f.ctx, "", probe.HTTPGet.Path)
		f.must(err)
	}
}

// checkAudit reads what Muster asked of the API server, since it need not log every refusal.
func (f *fixture) checkAudit(log string, wanted ...string) {
	f.t.Helper()
	made := sets.New[string]()
	for line := range strings.Lines(f.readFile(log)) {
		if !strings.HasSuffix(line, "\n") {
			break // It is still being written.
		}
		var event auditv1.Event
		f.must(json.Unmarshal([]byte(line), &event))
		if event.Annotations["authorization.k8s.io/decision"] != "allow" || event.ResponseStatus.Code == http.StatusForbidden {
			f.t.Errorf("forbidden: %s %s", event.Verb, event.RequestURI)
		}
		if event.ObjectRef != nil {
			made.Insert(event.Verb + " " + path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource))
		}
	}
	if missing := sets.New(wanted...).Difference(made); missing.Len() > 0 {
		f.t.Errorf("Muster made no request to %q, only to %q", sets.List(missing), sets.List(made))
	}
}
