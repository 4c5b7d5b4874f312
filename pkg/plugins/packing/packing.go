// Package packing scores nodes so that whole ones stay free for large gangs.
// Any extended resource or DRA device counts as an accelerator, whatever its vendor.
package packing

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"muster.dev/muster/internal/devices"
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
type Plugin struct {
	// devices may be nil. Then only extended resources count.
	devices *devices.Inventory
}

var (
	_ fwk.PreScorePlugin = Plugin{}
	_ fwk.ScorePlugin    = Plugin{}
	_ fwk.SignPlugin     = Plugin{}
)

// New is the plugin factory.
func New(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	if handle == nil || handle.SharedDRAManager() == nil {
		return Plugin{}, nil
	}
	return Plugin{devices.NewInventory(handle.SharedDRAManager())}, nil
}

// Name implements fwk.Plugin.
func (Plugin) Name() string { return Name }

// preScoreState is all of a pod that its scores depend on. It is also the pod's signature.
type preScoreState struct {
	Accelerators map[v1.ResourceName]int64
	// Claims is set for a pod that claims devices through DRA.
	Claims      bool
	Preferences bool

	// These are no part of the signature. The scheduler batches no pod that asks for DRA devices.
	view    *devices.View
	counts  []devices.Count
	catalog *devices.Catalog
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
func (p Plugin) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	s := newPreScoreState(pod)
	if p.devices != nil {
		c, err := p.devices.CycleOf(ctx, state, pod)
		if err != nil {
			return fwk.AsStatus(err)
		}
		// In a trial, the pod has no claims.
		s.view, s.counts, s.Claims = c.View, c.Demand.Counts(), s.Claims || c.Demand != nil
		if !s.Claims && len(s.Accelerators) == 0 {
			s.catalog = p.devices.Catalog()
		}
	}
	if s.Claims && len(s.Accelerators)+len(s.counts) == 0 {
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
	score := s.score(node)
	if s.Preferences {
		score /= preferenceDivisor
	}
	return score, nil
}

func (s *preScoreState) score(node fwk.NodeInfo) int64 {
	allocatable, requested := node.GetAllocatable().GetScalarResources(), node.GetRequested().GetScalarResources()
	if len(s.Accelerators)+len(s.counts) == 0 {
		// Some clusters give every node an extended resource, so a node loses score for each kind that it has.
		score := fwk.MaxScore
		for name, amount := range allocatable {
			if amount > 0 && isExtended(name) {
				score -= half
			}
		}
		if s.catalog != nil {
			score -= half * int64(s.catalog.Drivers(node.Node().Name))
		}
		return max(score, 0)
	}
	var sum int64
	kinds := len(s.Accelerators)
	for name, amount := range s.Accelerators {
		sum += fullestFirst(allocatable[name], requested[name], amount)
	}
	for _, count := range s.counts {
		if _, counted := s.Accelerators[count.Resource]; !counted {
			kinds++
		}
		if usage := s.view.Usage(count.Selection, node.Node()); allocatable[count.Resource] == 0 {
			sum += fullestFirst(usage.Total, usage.Total-usage.Free(), count.Devices)
		}
	}
	return sum / int64(kinds)
}

// fullestFirst scores one kind of accelerator. A node on which some are in use comes before any unused one; then the fuller comes first.
func fullestFirst(total, used, asked int64) int64 {
	if total == 0 {
		return 0
	}
	// Requests can overflow, and a score out of range would fail the pod.
	fullness := max(0, min(float64(used+asked)/float64(total), 1))
	if used > 0 {
		return half + int64(fullness*float64(half))
	}
	return int64(fullness * float64(half) / 2)
}

// ScoreExtensions implements fwk.ScorePlugin.
func (Plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
