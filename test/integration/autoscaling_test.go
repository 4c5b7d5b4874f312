package integration

import (
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// In these tests the test plays the autoscaler.

func inZone(zone string) nodeOption { return nodeLabel(v1.LabelTopologyZone, zone) }

func TestPlaceholdersGrowOneZoneAndAreGoneBeforeTheGangIsBound(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	var atBinding atomic.Int32
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if strings.Contains(r.URL.Path, "/train-") && strings.HasSuffix(r.URL.Path, "/binding") {
			if list, err := f.Client.CoreV1().Pods(placeholderNamespace).List(f.ctx, metav1.ListOptions{}); err == nil {
				atBinding.Add(int32(len(list.Items)))
			}
		}
		apiServer.ServeHTTP(w, r)
	})
	f.startMuster()
	secretive := func(t *v1.PodTemplateSpec) {
		t.Labels["project"], t.Spec.ServiceAccountName = "hush", "hush"
		t.Spec.Containers[0].Command, t.Spec.Containers[0].Env = []string{"hush"}, []v1.EnvVar{{Name: "TOKEN", Value: "hush"}}
	}
	train := f.gang("train", 3, inOneZone, requests("cpu=1 gpu=8"), tolerant, hostPort, secretive)
	train.add(1) // Nothing is rented for the surplus.
	train.waits(4, "Provisioning", "the first to come decides its domain")
	first := f.placeholders(1, "")[0]
	if text := string(f.asJSON(first)); strings.Contains(text, "hush") || strings.Contains(text, "busybox") ||
		!contains(text, []string{`"nvidia.com/gpu":"8"`, `"key":"reserved"`, "podAntiAffinity", `"automountServiceAccountToken":false`}) {
		t.Errorf("the placeholder is %s", text)
	}

	f.nodes(1, "cpu=8 gpu=8", inZone("b"))
	f.placeholders(3, "b")
	f.keeps(1)
	train.waits(4, "Provisioning", "It asks the autoscaler for nodes in topology.kubernetes.io/zone=b.")
	f.pods("later", 1, requests("gpu=1")).waits(1, "Unschedulable", `held for gang "train"`)
	f.plugin().says("get", 0, "Provisioning")
	f.plugin().says("why later-0", 0, "train's provisioning")
	f.plugin().says("why train", 0, "1 of 3 pods fit", "!cannot see")
	f.metricReaches(`muster_rented_idle_accelerators{resource="nvidia.com/gpu"}`, 8)
	f.metricReaches("muster_placeholder_pods", 3)

	f.nodes(2, "cpu=8 gpu=8", inZone("b"))
	train.runsOn("n1", "n2", "n3")
	f.keeps(0)
	if n := atBinding.Load(); n > 0 {
		t.Errorf("the bindings have met %d placeholders", n)
	}
	train.waitsPartlyBound(3, 1, "ProvisioningDeferred", "It asks for no node")
	f.nodes(1, "cpu=8 gpu=9", inZone("b"))
	train.runs(4)
}

func TestPlaceholdersStandForPodsThatAreStillToBeMade(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	f.startMuster()
	f.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: spark}, spec: {minMember: 1, minResources: {cpu: 3}}}`)
	driver := f.pods("driver", 1, inCoschedulingGroup("spark"))
	driver.waits(1, "Provisioning", "also for the pods that are still to be made")
	f.placeholders(3, "")

	f.nodes(3, "cpu=1")
	driver.runs(1)
	f.placeholders(0, "")
	f.keeps(2) // No pending pod tells the autoscaler that these are needed.
}

func TestPlaceholdersRentNothingBeyondTheTenantsQuota(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	f.startMuster()
	f.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.nvidia.com/gpu: 8}}}`)
	f.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: spark}, spec: {minMember: 1, minResources: {nvidia.com/gpu: 256}}}`)
	f.pods("driver", 1, inCoschedulingGroup("spark")).waits(1, "Unschedulable", `would exceed ResourceQuota "team"`)
	f.placeholders(0, "")
}

func TestGangAsksThroughItsOwnPodsWherePlaceholdersCannotHelp(t *testing.T) {
	t.Parallel()
	for says, options := range map[string]func(*fixture) []podOption{
		"an autoscaler cannot choose the value of example.com/rack": func(*fixture) []podOption {
			return []podOption{annotation("muster.dev/required-topology", "example.com/rack")}
		},
		"no placeholder can stand for a pod with a ResourceClaim": func(f *fixture) []podOption {
			f.devices("elsewhere", "nodeName: elsewhere", 1)
			return []podOption{inOneZone, f.deviceTemplate()}
		},
		"its placeholders cannot be created: configmaps": func(f *fixture) []podOption {
			f.inMusterSystem("delete", "configmap", "muster-placeholders")
			return []podOption{inOneZone}
		},
	} {
		t.Run(says, func(t *testing.T) {
			f := newFixture(t)
			f.enableAutoscaling("15m")
			f.startMuster()
			f.gang("train", 2, options(f)...).waits(2, "Unschedulable", "through its own pods, since "+says)
			f.placeholders(0, "")
		})
	}
}

func TestNewLeaderUndoesOnlyWhatMusterHasDoneForAGangThatIsGone(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	f.startMuster()
	f.gang("train", 3, inOneZone).waits(3, "Provisioning")
	f.nodes(1, "cpu=1", inZone("a"))
	f.nodes(1, "cpu=1", inZone("a"), func(n *v1.Node) { n.Annotations = map[string]string{doNotDisrupt: "true"} })
	f.placeholders(3, "a")
	f.keeps(2)

	f.muster.Kill()
	f.remove("train-0", "train-1", "train-2")
	f.startMuster()
	f.placeholders(0, "")
	f.keeps(0)
	if nodes := f.listNodes(); len(nodes[0].Annotations) > 0 || !maps.Equal(nodes[1].Annotations, map[string]string{doNotDisrupt: "true"}) {
		t.Errorf("the nodes have the annotations %v and %v", nodes[0].Annotations, nodes[1].Annotations)
	}
}

func TestStoppedOrUninstalledMusterLeavesNoPlaceholder(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	f.startMuster()
	f.gang("train", 2, inOneZone).waits(2, "Provisioning")
	f.nodes(1, "cpu=1", inZone("a"))
	f.placeholders(2, "a")
	f.keeps(1)

	f.muster.Stop()
	f.placeholders(0, "")
	f.keeps(0)

	f.startMuster()
	f.placeholders(2, "a")
	f.muster.Kill()
	f.inMusterSystem("delete", "--filename", autoscalingManifest)
	f.placeholders(0, "")
}

func TestBindingsProtectTheMinimumFromTheAutoscaler(t *testing.T) {
	f := newFixture(t)
	f.enableAutoscaling("15m")
	writes := f.recordWrites()
	f.nodes(1, "cpu=16")
	f.startMuster()
	serving := func(t *v1.PodTemplateSpec) { t.Spec.RestartPolicy = v1.RestartPolicyAlways }
	for _, test := range []struct {
		pods *podSet
		want string
	}{
		{f.gang("train", 2), "true false"},
		{f.gang("serve", 2, serving), " "},
		{f.gang("whole", 2, serving, annotation("muster.dev/disruption", "all")), "true false"},
		{f.gang("own", 2, annotation(doNotDisrupt, "1h")), "1h false"},
		{f.pods("plain", 2), " "},
	} {
		test.pods.runs(2)
		bound, _ := test.pods.list()
		for _, pod := range bound {
			if got := pod.Annotations[doNotDisrupt] + " " + pod.Annotations[safeToEvict]; got != test.want {
				t.Errorf("%s has the annotations %q, want %q", pod.Name, got, test.want)
			}
		}
	}
	surplus := f.pods("surplus", 1, inGang("train", 2))
	surplus.runs(1)
	if bound, _ := surplus.list(); len(bound[0].Annotations) > 0 {
		t.Errorf("a surplus member has the annotations %v", bound[0].Annotations)
	}
	for _, path := range writes() {
		if strings.HasSuffix(path, "/pods/train-0") {
			t.Errorf("Muster has written to %s", path)
		}
	}
}
