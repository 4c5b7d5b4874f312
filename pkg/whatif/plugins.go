package whatif

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/related"
	"muster.dev/muster/pkg/claims"
)

// pluginScope says what a Filter plugin's result depends on, and so what a trial placement can change.
type pluginScope int

const (
	// nodeLocal plugins read only the pod and the NodeInfo.
	nodeLocal pluginScope = iota
	// crossNode plugins count pods across nodes in PreFilter.
	crossNode
	// stateful plugins keep their own record of what is in use, which they update at Reserve.
	stateful
)

var knownPlugins = map[string]pluginScope{
	names.NodeName:             nodeLocal,
	names.NodeUnschedulable:    nodeLocal,
	names.TaintToleration:      nodeLocal,
	names.NodeAffinity:         nodeLocal,
	names.NodePorts:            nodeLocal,
	names.NodeResourcesFit:     nodeLocal,
	names.NodeDeclaredFeatures: nodeLocal,
	names.VolumeZone:           nodeLocal,
	names.NodeVolumeLimits:     nodeLocal,
	names.VolumeRestrictions:   crossNode,
	names.PodTopologySpread:    crossNode,
	names.InterPodAffinity:     crossNode,
	names.VolumeBinding:        stateful,
	names.DynamicResources:     stateful,
}

// Profile is a scheduling profile, with what the what-if knows of its plugins.
type Profile struct {
	framework.Framework
	// planner is the plugin that plans, and filters are the other Filter plugins.
	planner string
	filters sets.Set[string]
	// opaqueFilters is set when an extender, an unknown plugin or a default topology spread filters. They
	// may read anything of a pod, so each pod is a shape of its own.
	opaqueFilters bool
	// weights are those of the Score plugins, and opaqueScores is set when one of them is unknown.
	weights      map[string]int64
	opaqueScores bool
	// unknown are the plugins because of which opaqueFilters or opaqueScores is set.
	unknown sets.Set[string]
	// caches are kept by cacheKey, and cacheUses is the clock for their lastUse. These and refreshCredit
	// belong to the scheduling goroutine.
	caches    map[string]*resultCache
	cacheUses int
	// columns belong to that goroutine too.
	columns map[string]column
	// refreshCredit is, by cacheKey, how many nodes Suggest may refresh for plain pods.
	refreshCredit map[string]int
	// related is nil if the plugins that count pods must be shown all nodes.
	related *related.Plugins
	// gates are the profile's other PreEnqueue plugins.
	gates  []fwk.PreEnqueuePlugin
	fit    config.NodeResourcesFitArgs
	claims claims.Reader
	// devices is shared with the other profiles, and devicesRevision is that of its catalog when the caches were filled.
	devices         *devices.Inventory
	devicesRevision int
	amendDevices    func(*devices.View)
	// network belongs to the scheduling goroutine.
	network *Network
	// namespaces is set only if the profile filters by pod affinity, whose plugin watches them anyway.
	namespaces corelisters.NamespaceLister
}

// NewProfile inspects a profile in which the named plugin does the planning.
func NewProfile(f framework.Framework, pluginConfig []config.PluginConfig, planner string) *Profile {
	core := f.SharedInformerFactory().Core().V1()
	p := &Profile{
		Framework: f, planner: planner, unknown: sets.New[string](),
		network: &Network{devices: f.SharedDRAManager()}, devices: devices.NewInventory(f.SharedDRAManager()),
		filters: sets.New[string](), weights: map[string]int64{}, caches: map[string]*resultCache{}, refreshCredit: map[string]int{},
		columns: map[string]column{},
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
			p.opaqueFilters = slices.ContainsFunc(args.DefaultConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule })
		}
	}
	plugins := f.ListPlugins()
	for _, plugin := range slices.Concat(plugins.PreFilter.Enabled, plugins.Filter.Enabled) {
		switch {
		case plugin.Name == planner:
		case !isKnown(plugin.Name):
			p.opaqueFilters = true
			p.unknown.Insert(plugin.Name)
			p.filters.Insert(plugin.Name)
		case slices.Contains(plugins.Filter.Enabled, plugin): // With only its PreFilter, it enforces nothing.
			p.filters.Insert(plugin.Name)
		}
	}
	if p.filters.Has(names.InterPodAffinity) {
		p.namespaces = core.Namespaces().Lister()
	}
	for _, plugin := range plugins.Score.Enabled {
		p.weights[plugin.Name] = int64(plugin.Weight)
		if plugin.Name != planner && !isKnown(plugin.Name) && !cachedScores.Has(plugin.Name) {
			p.opaqueScores = true
			p.unknown.Insert(plugin.Name)
		}
	}
	p.opaqueFilters = p.opaqueFilters || slices.ContainsFunc(f.Extenders(), fwk.Extender.IsFilter)
	if !p.opaqueFilters {
		var err error
		if p.related, err = related.New(context.Background(), f, pluginConfig); err != nil {
			utilruntime.HandleError(fmt.Errorf("pod affinity and topology spread will be slow: %w", err))
		}
	}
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
func (p *Profile) ReusesResults() bool { return !p.opaqueFilters && !p.opaqueScores }

// GatedBy returns the status of the PreEnqueue plugin that keeps the pod out of the queue, or nil.
func (p *Profile) GatedBy(ctx context.Context, pod *v1.Pod) *fwk.Status {
	for _, gate := range p.gates {
		if status := gate.PreEnqueue(ctx, pod); !status.IsSuccess() {
			if demand := p.devices.Demand(pod, nil); gate.Name() == names.DynamicResources && demand != nil && errors.Is(demand.Problem, devices.ErrNotFound) {
				status = fwk.NewStatus(status.Code(), demand.Problem.Error())
			}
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

// nonLocalPlugins returns the active plugins whose result for the pod depends on more than the node.
func (p *Profile) nonLocalPlugins(state fwk.CycleState, pod *v1.Pod) sets.Set[string] {
	active := p.active(state)
	// Of a volume that is bound, only its node affinity matters.
	if active.Has(names.VolumeBinding) && !p.claims.HasUnboundVolume(pod) {
		active.Delete(names.VolumeBinding)
	}
	maps.DeleteFunc(active, func(name string, _ sets.Empty) bool { return scopeOf(name) == nodeLocal })
	return active
}

func isKnown(plugin string) bool {
	_, known := knownPlugins[plugin]
	return known
}

func scopeOf(plugin string) pluginScope {
	if scope, known := knownPlugins[plugin]; known {
		return scope
	}
	return stateful
}

const trialKey fwk.StateKey = "muster.dev/trial"

type trialMark struct{}

func (m trialMark) Clone() fwk.StateData { return m }

// IsTrial reports whether a cycle state belongs to a what-if, in which the planning plugin must do nothing.
func IsTrial(state fwk.CycleState) bool {
	_, err := state.Read(trialKey)
	return err == nil
}

func markTrial(state fwk.CycleState) fwk.CycleState {
	state.Write(trialKey, trialMark{})
	return state
}
