// Package packing scores nodes so that whole ones stay free for large gangs.
// Any extended resource counts as an accelerator, whatever its vendor.
package packing

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
)

const (
	// Name is the plugin's name in a scheduler configuration.
	Name = "AcceleratorPacking"
	// DefaultWeight outweighs the default plugins that spread pods.
	DefaultWeight = 4

	// deference divides the scores of a pod with preferences of its own, so that those win.
	deference = 4
	half      = fwk.MaxScore / 2

	stateKey fwk.StateKey = Name
)

// Plugin packs pods that need accelerators onto nodes that are in use, and
// keeps other pods off the nodes that have accelerators.
type Plugin struct{}

var (
	_ fwk.PreScorePlugin = Plugin{}
	_ fwk.ScorePlugin    = Plugin{}
	_ fwk.SignPlugin     = Plugin{}
)

// New is the plugin factory.
func New(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return Plugin{}, nil }

// Name implements fwk.Plugin.
func (Plugin) Name() string { return Name }

// wishes is all that a pod's scores depend on.
type wishes struct {
	Accelerators map[v1.ResourceName]int64
	// Claims is set for a pod that gets its devices through DRA, which nodes do not count.
	Claims      bool
	Preferences bool
}

func (w *wishes) Clone() fwk.StateData { return w }

func wishesOf(pod *v1.Pod) *wishes {
	w := &wishes{Accelerators: map[v1.ResourceName]int64{}, Claims: len(pod.Spec.ResourceClaims) > 0, Preferences: hasPreferences(&pod.Spec)}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if isExtended(name) && !quantity.IsZero() {
			w.Accelerators[name] = quantity.Value()
		}
	}
	return w
}

// isExtended is IsExtendedResourceName for a valid name, without the regular expression.
func isExtended(name v1.ResourceName) bool { return !v1helper.IsNativeResource(name) }

func hasPreferences(spec *v1.PodSpec) bool {
	if a := spec.Affinity; a != nil && (a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) {
		return true
	}
	return slices.ContainsFunc(spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway })
}

// SignPod implements fwk.SignPlugin.
func (Plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: Name, Value: wishesOf(pod)}}, nil
}

// PreScore implements fwk.PreScorePlugin.
func (Plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	w := wishesOf(pod)
	if w.Claims && len(w.Accelerators) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	state.Write(stateKey, w)
	return nil
}

// Score implements fwk.ScorePlugin.
func (Plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	data, err := state.Read(stateKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	w := data.(*wishes)
	score := w.score(node.GetAllocatable().GetScalarResources(), node.GetRequested().GetScalarResources())
	if w.Preferences {
		score /= deference
	}
	return score, nil
}

func (w *wishes) score(allocatable, requested map[v1.ResourceName]int64) int64 {
	if len(w.Accelerators) == 0 {
		// Kinds are counted, because some clusters give every node an extended resource.
		score := fwk.MaxScore
		for name, amount := range allocatable {
			if amount > 0 && isExtended(name) {
				score -= half
			}
		}
		return max(score, 0)
	}
	// Any node that is in use comes before any that is whole; then the fuller comes first.
	var sum int64
	for name, amount := range w.Accelerators {
		if allocatable[name] == 0 {
			continue
		}
		// Requests can overflow, and a score out of range would fail the pod.
		fullness := max(0, min(float64(requested[name]+amount)/float64(allocatable[name]), 1))
		if requested[name] > 0 {
			sum += half + int64(fullness*float64(half))
		} else {
			sum += int64(fullness * float64(half) / 2)
		}
	}
	return sum / int64(len(w.Accelerators))
}

// ScoreExtensions implements fwk.ScorePlugin.
func (Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
