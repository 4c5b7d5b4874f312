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

	// preferenceDivisor lowers the scores of a pod with preferences of its own, so that those win.
	preferenceDivisor = 4
	half              = fwk.MaxScore / 2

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

// preScoreState is all of a pod that its scores depend on. It is also the pod's signature.
type preScoreState struct {
	Accelerators map[v1.ResourceName]int64
	// Claims is set for a pod that gets its devices through DRA, which nodes do not count.
	Claims      bool
	Preferences bool
}

func (s *preScoreState) Clone() fwk.StateData { return s }

func newPreScoreState(pod *v1.Pod) *preScoreState {
	s := &preScoreState{Accelerators: map[v1.ResourceName]int64{}, Claims: len(pod.Spec.ResourceClaims) > 0, Preferences: hasPreferences(&pod.Spec)}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if isExtended(name) && !quantity.IsZero() {
			s.Accelerators[name] = quantity.Value()
		}
	}
	return s
}

// isExtended is IsExtendedResourceName for a valid name, without the regular expression.
func isExtended(name v1.ResourceName) bool { return !v1helper.IsNativeResource(name) }

func hasPreferences(spec *v1.PodSpec) bool {
	if a := spec.Affinity; a != nil {
		node := a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		near := a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		apart := a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
		if node || near || apart {
			return true
		}
	}
	return slices.ContainsFunc(spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway })
}

// SignPod implements fwk.SignPlugin.
func (Plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: Name, Value: newPreScoreState(pod)}}, nil
}

// PreScore implements fwk.PreScorePlugin.
func (Plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	s := newPreScoreState(pod)
	if s.Claims && len(s.Accelerators) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	state.Write(stateKey, s)
	return nil
}

// Score implements fwk.ScorePlugin.
func (Plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	data, err := state.Read(stateKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	s := data.(*preScoreState)
	score := s.score(node.GetAllocatable().GetScalarResources(), node.GetRequested().GetScalarResources())
	if s.Preferences {
		score /= preferenceDivisor
	}
	return score, nil
}

func (s *preScoreState) score(allocatable, requested map[v1.ResourceName]int64) int64 {
	if len(s.Accelerators) == 0 {
		// Some clusters give every node an extended resource, so a node loses score for each kind that it has.
		score := fwk.MaxScore
		for name, amount := range allocatable {
			if amount > 0 && isExtended(name) {
				score -= half
			}
		}
		return max(score, 0)
	}
	// A node whose accelerators are partly in use comes before any unused one; then the fuller comes first.
	var sum int64
	for name, amount := range s.Accelerators {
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
	return sum / int64(len(s.Accelerators))
}

// ScoreExtensions implements fwk.ScorePlugin.
func (Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
