package dryrun

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/internal/cli/snapshot"
)

// maxTaintSets bounds the combinations of taints that are tried.
const maxTaintSets = 8

// systemTaints begin the keys of the taints that mark a node as unfit, about to go, or kept for the cluster itself. Nobody should be told to tolerate those.
var systemTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cilium.io/",
	"karpenter.sh/", "ToBeDeletedByClusterAutoscaler", "cloud.google.com/impending-node-termination", "aws-node-termination-handler/",
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly",
}

var cordon = v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}

// Closed is nodes that would suit a gang but for the same cordon and taints.
type Closed struct {
	Nodes    []string `json:"nodes"`
	Cordoned bool     `json:"cordoned,omitempty"`
	// Taints are those that it does not tolerate, as kubectl writes them.
	Taints []string `json:"taints,omitempty"`
}

// ClosedTo returns the nodes that are closed to a gang with a goal, the largest set first.
func (s *Scheduler) ClosedTo(ctx context.Context, g *snapshot.Gang) ([]Closed, error) {
	open, err := s.suitableNames(ctx, g)
	if err != nil {
		return nil, err
	}
	tolerations := distinctTolerations(g.Goal())
	var barred []string
	for _, info := range s.Nodes() {
		if node := info.Node(); !open.Has(node.Name) && (node.Spec.Unschedulable || len(node.Spec.Taints) > 0) {
			barred = append(barred, node.Name)
		}
	}
	if len(barred) == 0 {
		return nil, nil
	}
	err = s.try(ctx, func() (err error) {
		if err = s.changeNodes(ctx, barred, openNode); err == nil {
			open, err = s.suitableNames(ctx, g)
		}
		return err
	})

	byCause := map[string]Closed{}
	slices.Sort(barred)
	for _, name := range barred {
		node := s.node(name)
		taints := untolerated(node, tolerations)
		if !open.Has(node.Name) || len(taints) == 0 {
			continue
		}
		key := strings.Join(taints, " ")
		c := byCause[key]
		c.Cordoned = slices.Contains(taints, cordon.ToString())
		c.Taints = slices.DeleteFunc(taints, func(taint string) bool { return taint == cordon.ToString() })
		c.Nodes = append(c.Nodes, node.Name)
		byCause[key] = c
	}
	var closed []Closed
	for _, key := range slices.Sorted(maps.Keys(byCause)) {
		closed = append(closed, byCause[key])
	}
	slices.SortStableFunc(closed, func(a, b Closed) int { return len(b.Nodes) - len(a.Nodes) })
	return closed, err
}

func openNode(spec *v1.NodeSpec) { spec.Unschedulable, spec.Taints = false, nil }

func (s *Scheduler) suitableNames(ctx context.Context, g *snapshot.Gang) (sets.Set[string], error) {
	nodes, err := s.suitable(ctx, s.beginPlan(g).request)
	names := sets.New[string]()
	for _, node := range nodes {
		names.Insert(node.Node().Name)
	}
	return names, err
}

func distinctTolerations(pods []*v1.Pod) (distinct [][]v1.Toleration) {
	for _, pod := range pods {
		distinct = append(distinct, pod.Spec.Tolerations)
	}
	return slices.CompactFunc(distinct, func(a, b []v1.Toleration) bool {
		return slices.EqualFunc(a, b, func(a, b v1.Toleration) bool { return a.MatchToleration(&b) })
	})
}

// untolerated returns the taints of a node, its cordon included, that keep out a pod with any of some lists of tolerations.
func untolerated(node *v1.Node, tolerations [][]v1.Toleration) []string {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clone(taints), cordon)
	}
	found := sets.New[string]()
	for _, taint := range taints {
		lacksToleration := func(list []v1.Toleration) bool {
			return !corev1helpers.TolerationsTolerateTaint(logr.Discard(), list, &taint, false)
		}
		if taint.Effect != v1.TaintEffectPreferNoSchedule && slices.ContainsFunc(tolerations, lacksToleration) {
			found.Insert(taint.ToString())
		}
	}
	return sets.List(found)
}

// Uncordon returns cordoned nodes with which a gang would start, although those before it get them first. It returns none if that does not help.
func (s *Scheduler) Uncordon(ctx context.Context, g *snapshot.Gang, closed []Closed) (names []string, err error) {
	i := slices.IndexFunc(closed, func(c Closed) bool { return c.Cordoned && len(c.Taints) == 0 })
	if i < 0 {
		return nil, nil
	}
	uncordon := func(spec *v1.NodeSpec) {
		spec.Unschedulable, spec.Taints = false, slices.DeleteFunc(spec.Taints, func(t v1.Taint) bool { return t.MatchTaint(&cordon) })
	}
	// Each round keeps only the nodes that the last has used.
	for nodes := closed[i].Nodes; len(nodes) > 0 && len(nodes) != len(names); {
		used, starts := sets.New[string](), false
		err := s.try(ctx, func() error {
			if err := s.changeNodes(ctx, nodes, uncordon); err != nil {
				return err
			}
			result, err := s.serve(ctx, g)
			for _, pod := range s.placed {
				used.Insert(pod.Spec.NodeName)
			}
			starts = result.starts
			return err
		})
		if err != nil || !starts {
			return names, err
		}
		names, nodes = nodes, slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !used.Has(node) })
	}
	return names, nil
}

// Tolerate returns taints with whose tolerations a gang would start, or none.
func (s *Scheduler) Tolerate(ctx context.Context, g *snapshot.Gang, closed []Closed) ([]string, error) {
	isSystem := func(taint string) bool {
		return slices.ContainsFunc(systemTaints, func(prefix string) bool { return strings.HasPrefix(taint, prefix) })
	}
	tolerable := slices.DeleteFunc(slices.Clone(closed), func(c Closed) bool { return c.Cordoned || slices.ContainsFunc(c.Taints, isSystem) })
	for _, candidate := range tolerable[:min(len(tolerable), maxTaintSets)] {
		var opened []string
		for _, c := range tolerable {
			if sets.New(candidate.Taints...).HasAll(c.Taints...) {
				opened = append(opened, c.Nodes...)
			}
		}
		// No other gang is served, since a toleration opens the nodes to this one alone.
		starts := false
		err := s.try(ctx, func() (err error) {
			if err = s.changeNodes(ctx, opened, openNode); err == nil {
				starts, err = s.start(ctx, g)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if starts {
			return candidate.Taints, nil
		}
	}
	return nil, nil
}
