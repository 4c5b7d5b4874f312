package contract

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubernetes/pkg/features"
)

// The process knows the gates of all of Kubernetes. The scheduler's are those that its source names.
func TestSchedulerHasTheSameGates(t *testing.T) {
	known := utilfeature.DefaultMutableFeatureGate.GetAll()
	gates := sets.New[string]()
	for _, selector := range nodes[*ast.SelectorExpr](source(t, schedulerPackage+"/...", commandPackage+"/...")...) {
		if spec, ok := known[featuregate.Feature(selector.Sel.Name)]; ok {
			gates.Insert(fmt.Sprintf("%s %s default=%t locked=%t", selector.Sel.Name, cmp.Or(string(spec.PreRelease), "GA"), spec.Default, spec.LockToDefault))
		}
	}
	golden(t, "gates.txt", gates, `Read what the scheduler does under each gate that is new, or newly on or locked. Does it queue bound pods,
take pods past the plugins, add a default plugin, read a new field of a pod, or watch a resource that an
older API server lacks? Then support it, or turn it off in pkg/app/gates.go and say so in docs/reference/configuration.md.`)
}

func TestGatesThatMusterTurnsOffAreNotLocked(t *testing.T) {
	for name, consequence := range map[featuregate.Feature]string{
		features.GenericWorkload:                              "The scheduler would take grouped pods through its own cycle, past Muster. Do not move to this release until Muster works within that cycle.",
		features.CoordinatedLeaderElection:                    "Muster would compete for kube-scheduler's lease, unless the lease's name can now be set.",
		features.InPlacePodVerticalScalingSchedulerPreemption: "The scheduler would queue bound pods whose resize is deferred, and Muster takes every queued pod for pending.",
		features.NominatedNodeNameForExpectation:              "Each member that waits at Permit would cost a status write. Stop setting the gate in pkg/app/gates.go, and measure.",
		features.DRADeviceTaintRules:                          "The scheduler would never start on an API server before 1.37. Keep that informer from blocking the start, or drop those versions.",
	} {
		t.Run(string(name), func(t *testing.T) {
			gate := utilfeature.DefaultMutableFeatureGate.DeepCopy()
			settings := map[string]bool{}
			for off := []featuregate.Feature{name}; len(off) > 0; off = off[1:] {
				settings[string(off[0])] = false
				for dependent, dependencies := range gate.Dependencies() {
					if slices.Contains(dependencies, off[0]) {
						off = append(off, dependent)
					}
				}
			}
			if err := gate.SetFromMap(settings); err != nil {
				t.Errorf("%s, with the gates that need it, can no longer be turned off: %v\n%s", name, err, consequence)
			}
		})
	}
}
