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
	s := prepare(t)
	s.nodes(1, "cpu=1")
	leader := s.startMuster("--leader-elect=true", "--leader-elect-retry-period=200ms")
	s.pods("first", 1, asks("")).runs(1)
	_, err := s.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(s.ctx, "muster", metav1.GetOptions{})
	s.must(err)

	writes := s.recordWrites()
	s.startMuster("--leader-elect=true", "--leader-elect-retry-period=200ms")
	train := s.pods("train", 2, inGang("train", 3))
	train.waits(2, "MembersMissing")
	if paths := writes(); len(paths) > 0 {
		t.Errorf("the standby wrote %q", paths)
	}

	leader.Stop()
	train.add(1)
	train.waits(3, "Unschedulable")
	s.muster.Stop()
}

func TestProfilesWithAndWithoutMusterShareAProcess(t *testing.T) {
	s := prepare(t)
	s.configure(`
profiles:
- schedulerName: plain
- schedulerName: gangs
  plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig: [{name: Muster, args: {permitTimeout: 10s}}]
`)
	s.startMuster()
	s.nodes(1, "cpu=2")
	s.gang("whole", 3, scheduledBy("gangs")).waits(3, "Unschedulable", `Gang "whole" waits`)
	s.gang("loose", 3, scheduledBy("plain")).runs(2)
}

func TestConfigurationThatCannotWorkIsRefusedAtStart(t *testing.T) {
	for body, want := range map[string]string{
		musterProfile("permitTimout: 1m"): `unknown field "permitTimout"`,
		musterProfile("bindTimeout: 0s"):  "MusterArgs.bindTimeout",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: Muster}], disabled: [{name: DefaultBinder}]}}}]": "enable DefaultBinder",
	} {
		t.Run(want, func(t *testing.T) {
			s := prepare(t)
			s.configure(body)
			muster, err := s.StartMuster(s.ctx, s.flags...)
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
	examples, err := filepath.Glob(filepath.Join(cluster.Root(), "manifests", "examples", "*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		t.Run(filepath.Base(example), func(t *testing.T) {
			s := begin(t, native)
			// The nodes of the playground.
			s.nodes(2, "cpu=32 memory=256Gi gpu=4", nodeLabel("example.com/rack", "a"))
			s.nodes(2, "cpu=32 memory=256Gi gpu=4", nodeLabel("example.com/rack", "b"))
			s.kubectl("apply", "--filename", example)
			s.eventually(func() error {
				started := s.kubectl("get", "events", "--field-selector=reason=GangStarted", "--output=name")
				pending := s.kubectl("get", "pods", "--field-selector=spec.nodeName=", "--output=name")
				if started == "" || pending != "" {
					return fmt.Errorf("Events of a start: %q; pending: %q", started, pending)
				}
				return nil
			})
		})
	}
}
