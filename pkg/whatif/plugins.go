package whatif

import (
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/claims"
)

// reach is how far the effect of a placement goes in the eyes of a Filter plugin.
type reach int

const (
	// oneNode plugins judge by the pod and the NodeInfo alone.
	oneNode reach = iota
	// otherNodes plugins count pods across nodes in PreFilter.
	otherNodes
	// ownBooks plugins account for something themselves, at Reserve.
	ownBooks
)

var knownPlugins = map[string]reach{
	names.NodeName:             oneNode,
	names.NodeUnschedulable:    oneNode,
	names.TaintToleration:      oneNode,
	names.NodeAffinity:         oneNode,
	names.NodePorts:            oneNode,
	names.NodeResourcesFit:     oneNode,
	names.NodeDeclaredFeatures: oneNode,
	names.VolumeZone:           oneNode,
	names.NodeVolumeLimits:     oneNode,
	names.VolumeRestrictions:   otherNodes,
	names.PodTopologySpread:    otherNodes,
	names.InterPodAffinity:     otherNodes,
	names.VolumeBinding:        ownBooks,
	names.DynamicResources:     ownBooks,
}

// Profile is a scheduling profile, with what the what-if knows of its plugins.
type Profile struct {
	framework.Framework
	// planner is the plugin that plans, and filters are the other Filter plugins.
	planner string
	filters sets.Set[string]
	// opaque is set when an extender, an unknown plugin or a default spread filters.
	// They may read anything of a pod, so no two pods are taken for alike.
	opaque bool
	// weights are those of the Score plugins, and opaqueScores is set when one of them is unknown.
	weights      map[string]int64
	opaqueScores bool
	// unknown are the plugins because of which opaque or opaqueScores is set.
	unknown sets.Set[string]
	// atlases are kept by the kind of pod, and atlasUses is the clock of their last use.
	// Like credit, they belong to the scheduling goroutine.
	atlases   map[string]*atlas
	atlasUses int
	// credit is how many nodes each kind of plain pod may have charted.
	credit map[string]int
	// gates are the profile's other PreEnqueue plugins.
	gates  []fwk.PreEnqueuePlugin
	fit    config.NodeResourcesFitArgs
	claims claims.Reader
}

// NewProfile inspects a profile in which the named plugin does the planning.
func NewProfile(f framework.Framework, pluginConfig []config.PluginConfig, planner string) *Profile {
	core := f.SharedInformerFactory().Core().V1()
	p := &Profile{
		Framework: f, planner: planner, unknown: sets.New[string](),
		filters: sets.New[string](), weights: map[string]int64{}, atlases: map[string]*atlas{}, credit: map[string]int{},
		claims: claims.Reader{
			Volumes: core.PersistentVolumeClaims().Lister(),
			Supply:  core.PersistentVolumes().Lister(),
			Devices: f.SharedDRAManager().ResourceClaims(),
		},
	}
	for _, c := range pluginConfig {
		switch args := c.Args.(type) {
		case *config.NodeResourcesFitArgs:
			p.fit = *args
		case *config.PodTopologySpreadArgs:
			p.opaque = slices.ContainsFunc(args.DefaultConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule })
		}
	}
	plugins := f.ListPlugins()
	for _, plugin := range slices.Concat(plugins.PreFilter.Enabled, plugins.Filter.Enabled) {
		switch {
		case plugin.Name == planner:
		case !isKnown(plugin.Name):
			p.opaque = true
			p.unknown.Insert(plugin.Name)
			p.filters.Insert(plugin.Name)
		case slices.Contains(plugins.Filter.Enabled, plugin): // With only its PreFilter, it enforces nothing.
			p.filters.Insert(plugin.Name)
		}
	}
	for _, plugin := range plugins.Score.Enabled {
		p.weights[plugin.Name] = int64(plugin.Weight)
		if plugin.Name != planner && !isKnown(plugin.Name) && !chartedScores.Has(plugin.Name) {
			p.opaqueScores = true
			p.unknown.Insert(plugin.Name)
		}
	}
	p.opaque = p.opaque || slices.ContainsFunc(f.Extenders(), fwk.Extender.IsFilter)
	for _, gate := range f.PreEnqueuePlugins() {
		if gate.Name() != planner {
			p.gates = append(p.gates, gate)
		}
	}
	return p
}

// UnknownPlugins returns, sorted, the enabled PreFilter, Filter and Score plugins that
// this package does not know. Plans stay right with them, but lose the fast path.
func (p *Profile) UnknownPlugins() []string { return sets.List(p.unknown) }

// ReusesResults reports whether plans can take the fast path, which reuses the plugins' results for
// unchanged nodes. An unknown plugin, a filtering extender or a hard default topology spread rules that out.
func (p *Profile) ReusesResults() bool { return !p.opaque && !p.opaqueScores }

// GatedBy returns the status of the PreEnqueue plugin that keeps the pod out of the queue, or nil.
func (p *Profile) GatedBy(ctx context.Context, pod *v1.Pod) *fwk.Status {
	for _, gate := range p.gates {
		if status := gate.PreEnqueue(ctx, pod); !status.IsSuccess() {
			return status.Clone().WithPlugin(gate.Name())
		}
	}
	return nil
}

// ignores reports whether the profile is told to let an extended resource be overcommitted.
func (p *Profile) ignores(resource v1.ResourceName) bool {
	group, _, _ := strings.Cut(string(resource), "/")
	return slices.Contains(p.fit.IgnoredResources, string(resource)) || slices.Contains(p.fit.IgnoredResourceGroups, group)
}

// active returns the Filter plugins that did not skip the pod.
func (p *Profile) active(state fwk.CycleState) sets.Set[string] {
	return p.filters.Difference(state.GetSkipFilterPlugins())
}

// reaching returns the active plugins that do not judge a pod by the node alone.
func (p *Profile) reaching(state fwk.CycleState, pod *v1.Pod) sets.Set[string] {
	active := p.active(state)
	// Of a volume that is bound, only its node affinity matters.
	if active.Has(names.VolumeBinding) && !p.claims.Competes(pod) {
		active.Delete(names.VolumeBinding)
	}
	maps.DeleteFunc(active, func(name string, _ sets.Empty) bool { return reachOf(name) == oneNode })
	return active
}

func isKnown(plugin string) bool {
	_, known := knownPlugins[plugin]
	return known
}

func reachOf(plugin string) reach {
	if r, known := knownPlugins[plugin]; known {
		return r
	}
	return ownBooks
}

const trialKey fwk.StateKey = "muster.dev/trial"

type trialMark struct{}

func (m trialMark) Clone() fwk.StateData { return m }

// IsTrial reports whether a cycle state belongs to a what-if, in which the
// planning plugin must stand aside.
func IsTrial(state fwk.CycleState) bool {
	_, err := state.Read(trialKey)
	return err == nil
}

func markTrial(state fwk.CycleState) fwk.CycleState {
	state.Write(trialKey, trialMark{})
	return state
}
