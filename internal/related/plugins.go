// Package related speeds up PodTopologySpread and InterPodAffinity. For each pod, those plugins count matching
// pods on every node, though few nodes have any. This package runs the same plugins on just the nodes that can
// change their counts. They leave the same state in the cycle, which the profile's own Filters and Scores then read.
package related

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// Plugins belongs to the scheduling goroutine.
type Plugins struct {
	snapshot fwk.NodeInfoLister
	// shown is what the copies of the two plugins take for the snapshot.
	shown *lister
	// preFilters are all those of the profile, with the copies in the place of the originals. preScores are only the copies.
	preFilters []fwk.PreFilterPlugin
	preScores  []fwk.PreScorePlugin
	copies     map[string]countingPlugin
	indexes    map[string]*index
}

type countingPlugin interface {
	fwk.PreFilterPlugin
	fwk.PreScorePlugin
}

// New is for a profile without default spread constraints that filter.
func New(ctx context.Context, f framework.Framework, pluginConfig []config.PluginConfig) (*Plugins, error) {
	snapshot := f.SnapshotSharedLister()
	p := &Plugins{
		snapshot: snapshot.NodeInfos(), shown: &lister{SharedLister: snapshot, NodeInfoLister: snapshot.NodeInfos()},
		copies: map[string]countingPlugin{}, indexes: map[string]*index{},
	}
	enabled := f.ListPlugins()
	for _, plugin := range slices.Concat(enabled.PreFilter.Enabled, enabled.PreScore.Enabled) {
		if err := p.copyPlugin(ctx, plugin.Name, handle{f, p.shown}, pluginConfig); err != nil {
			return nil, fmt.Errorf("copying plugin %s: %w", plugin.Name, err)
		}
	}
	for _, plugin := range enabled.PreScore.Enabled {
		if copied := p.copies[plugin.Name]; copied != nil {
			p.preScores = append(p.preScores, copied)
		}
	}
	// A framework gives out its plugins only as what registers events.
	byName := map[string]fwk.PreFilterPlugin{}
	for _, extension := range f.EnqueueExtensions() {
		byName[extension.Name()], _ = extension.(fwk.PreFilterPlugin)
	}
	for name, copied := range p.copies {
		byName[name] = copied
	}
	for _, plugin := range enabled.PreFilter.Enabled {
		if byName[plugin.Name] == nil {
			return nil, fmt.Errorf("plugin %s registers no events", plugin.Name)
		}
		p.preFilters = append(p.preFilters, byName[plugin.Name])
	}
	return p, nil
}

// copyPlugin does nothing unless the name is that of one of the two plugins.
func (p *Plugins) copyPlugin(ctx context.Context, name string, h fwk.Handle, pluginConfig []config.PluginConfig) (err error) {
	var plugin fwk.Plugin
	switch features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate); name {
	case names.PodTopologySpread:
		plugin, err = podtopologyspread.New(ctx, &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}, h, features)
	case names.InterPodAffinity:
		args := &config.InterPodAffinityArgs{}
		for _, c := range pluginConfig {
			if configured, ok := c.Args.(*config.InterPodAffinityArgs); ok {
				args = configured
			}
		}
		plugin, err = interpodaffinity.New(ctx, args, h, features)
	}
	if copied, ok := plugin.(countingPlugin); ok {
		p.copies[name] = copied
	}
	return err
}

// Helps reports whether the two plugins would count pods in a pod's PreFilter.
func (p *Plugins) Helps(pod *v1.Pod) bool {
	if len(p.copies) == 0 {
		return false
	}
	repelling, _ := p.snapshot.HavePodsWithRequiredAntiAffinityList() // A snapshot's lists cannot fail.
	return len(repelling) > 0 || len(HardConstraints(pod)) > 0 ||
		len(fwk.GetPodAffinityTerms(pod.Spec.Affinity))+len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0
}

// RunPreFilterPlugins does what the framework's method does. The nodes are those that Nodes.With has for the pod.
func (p *Plugins) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (allowed *fwk.PreFilterResult, refusal *fwk.Status, narrowing sets.Set[string]) {
	skipped, narrowing := sets.New[string](), sets.New[string]()
	defer state.SetSkipFilterPlugins(skipped)
	all, _ := p.snapshot.List()
	for _, plugin := range p.preFilters {
		shown := all
		if p.copies[plugin.Name()] != nil {
			shown, p.shown.nodes = nodes, nodes
		}
		result, status := plugin.PreFilter(ctx, state, pod, shown)
		switch status.Code() {
		case fwk.Success:
		case fwk.Skip:
			skipped.Insert(plugin.Name())
			continue
		case fwk.Unschedulable: // Preemption needs the state of the others.
			refusal = status.WithPlugin(plugin.Name())
			continue
		case fwk.UnschedulableAndUnresolvable:
			return nil, status.WithPlugin(plugin.Name()), nil
		default:
			return nil, fwk.AsStatus(fmt.Errorf("running PreFilter plugin %q: %w", plugin.Name(), status.AsError())).WithPlugin(plugin.Name()), nil
		}
		if !result.AllNodes() {
			narrowing.Insert(plugin.Name())
		}
		if allowed = allowed.Merge(result); !allowed.AllNodes() && len(allowed.NodeNames) == 0 {
			return allowed, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, noNodeSatisfies(sets.List(narrowing))), narrowing
		}
	}
	return allowed, refusal, narrowing
}

// noNodeSatisfies has the framework's wording, since a pod's user may read it.
func noNodeSatisfies(plugins []string) string {
	if len(plugins) == 1 {
		return "node(s) didn't satisfy plugin " + plugins[0]
	}
	return fmt.Sprintf("node(s) didn't satisfy plugin(s) %v simultaneously", plugins)
}

// CanRescore reports whether Rescore is right for a cycle in which PreScore has run. It is not if default spread constraints apply.
func (p *Plugins) CanRescore(state fwk.CycleState, pod *v1.Pod) bool {
	return len(pod.Spec.TopologySpreadConstraints) > 0 || p.copies[names.PodTopologySpread] == nil || state.GetSkipScorePlugins().Has(names.PodTopologySpread)
}

// Rescore runs PreScore of the two plugins again, for some feasible nodes. The other nodes are as in RunPreFilterPlugins.
func (p *Plugins) Rescore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, feasible, nodes []fwk.NodeInfo) *fwk.Status {
	skipped := state.GetSkipScorePlugins().Clone()
	defer state.SetSkipScorePlugins(skipped)
	p.shown.nodes = nodes
	for _, plugin := range p.preScores {
		switch status := plugin.PreScore(ctx, state, pod, feasible); {
		case status.IsSkip():
			skipped.Insert(plugin.Name())
		case status.IsSuccess():
			skipped.Delete(plugin.Name())
		default:
			return fwk.AsStatus(fmt.Errorf("running PreScore plugin %q: %w", plugin.Name(), status.AsError()))
		}
	}
	return nil
}

// handle is what a copy is made with.
type handle struct {
	fwk.Handle
	lister *lister
}

func (h handle) SnapshotSharedLister() fwk.SharedLister { return h.lister }

func (h handle) Parallelizer() fwk.Parallelizer { return parallelizer{h.Handle.Parallelizer()} }

// parallelizer starts no goroutines for little work.
type parallelizer struct{ fwk.Parallelizer }

func (p parallelizer) Until(ctx context.Context, pieces int, do workqueue.DoWorkPieceFunc, operation string) {
	const minParallel = 1000
	if pieces >= minParallel {
		p.Parallelizer.Until(ctx, pieces, do, operation)
		return
	}
	for i := range pieces {
		do(i)
	}
}

// lister gives the same nodes for every list. The plugins find nothing to count on one that does not belong in a list.
type lister struct {
	fwk.SharedLister
	fwk.NodeInfoLister
	nodes []fwk.NodeInfo
}

func (l *lister) NodeInfos() fwk.NodeInfoLister { return l }

func (l *lister) List() ([]fwk.NodeInfo, error) { return l.nodes, nil }

func (l *lister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return l.nodes, nil }

func (l *lister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) { return l.nodes, nil }

func (l *lister) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.nodes, nil
}
