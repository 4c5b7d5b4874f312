package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

func TestOnlyTheHolderOfMustersOwnLeaseWrites(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=1")
	leader := f.startMuster("--leader-elect=true", "--leader-elect-retry-period=200ms")
	f.pods("first", 1, requests("")).runs(1)
	_, err := f.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(f.ctx, "muster", metav1.GetOptions{})
	f.must(err)

	writes := f.recordWrites()
	f.startMuster("--leader-elect=true", "--leader-elect-retry-period=200ms")
	train := f.pods("train", 2, inGang("train", 3))
	train.waits(2, "MembersMissing")
	if paths := writes(); len(paths) > 0 {
		t.Errorf("the standby wrote %q", paths)
	}

	leader.Stop()
	train.add(1)
	train.waits(3, "Unschedulable")
	f.muster.Stop()
}

func TestProfilesWithAndWithoutMusterShareAProcess(t *testing.T) {
	f := newFixture(t)
	f.configure(`
profiles:
- schedulerName: plain
- schedulerName: gangs
  plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: Muster, args: {permitTimeout: 10s}}]
`)
	f.startMuster()
	f.nodes(1, "cpu=2")
	f.gang("whole", 3, scheduledBy("gangs")).waits(3, "Unschedulable", `Gang "whole" waits`)
	f.gang("loose", 3, scheduledBy("plain")).runs(2)
}

func TestConfigurationThatCannotWorkIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		musterProfile("permitTimout: 1m"): `unknown field "permitTimout"`,
		musterProfile("bindTimeout: 0s"):  "MusterArgs.bindTimeout",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: Muster}], disabled: [{name: DefaultBinder}]}}}]": "enable DefaultBinder",
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.configure(body)
			muster, err := f.StartMuster(f.ctx, f.flags...)
			if err == nil {
				muster.Kill()
			}
			if !strings.Contains(strings.ReplaceAll(fmt.Sprint(err), `\"`, `"`), want) {
				t.Errorf("got %v, want a refusal that says %s", err, want)
			}
		})
	}
}

func TestNativeAndAllOtherExamplesStart(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Glob(filepath.Join(cluster.Root(), "manifests", "examples", "*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		t.Run(filepath.Base(example), func(t *testing.T) {
			f := startFixture(t, native)
			// The nodes of the playground.
			f.nodes(2, "cpu=32 memory=256Gi gpu=4", nodeLabel("example.com/rack", "a"))
			f.nodes(2, "cpu=32 memory=256Gi gpu=4", nodeLabel("example.com/rack", "b"))
			f.apply(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {}}`)
			for _, node := range []string{"n1", "n2", "n3", "n4"} {
				f.devices(node, "nodeName: "+node, 4)
			}
			f.kubectl("apply", "--filename", example)
			f.eventually(func() error {
				started := f.kubectl("get", "events", "--field-selector=reason=GangStarted", "--output=name")
				pending := f.kubectl("get", "pods", "--field-selector=spec.nodeName=", "--output=name")
				if started == "" || pending != "" {
					return fmt.Errorf("Events of a start: %q; pending: %q", started, pending)
				}
				return nil
			})
		})
	}
}
