package whatif

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// The plugins that count pods across nodes are shown only the nodes that matter to a pod. See package related.

// PreFilter is RunPreFilterPlugins, and faster for a pod that follows others with the same rules.
// The snapshot must have no pods on trial. It belongs to the scheduling goroutine.
func (p *Profile) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	if p.related == nil || !p.related.Helps(pod) {
		return p.RunPreFilterPlugins(ctx, state, pod)
	}
	return p.related.RunPreFilterPlugins(ctx, state, pod, p.related.NodesOf(pod).With(nil))
}

func (v *view) runPreFilter(s *shape, c *cycle) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	if !s.profile.showsRelated() || !s.profile.related.Helps(c.pod) {
		return s.profile.RunPreFilterPlugins(v.ctx, c.state, c.pod)
	}
	return s.profile.related.RunPreFilterPlugins(v.ctx, c.state, c.pod, v.relatedNodes(s))
}

func (p *Profile) showsRelated() bool { return p.related != nil && p.ReusesResults() }

func (v *view) relatedNodes(s *shape) []fwk.NodeInfo {
	if s.related == nil {
		s.related = new(s.profile.related.NodesOf(s.next()))
	}
	assumed := slices.Grow(slices.Clone(v.heldNodes), len(v.trials))
	for _, t := range v.trials {
		assumed = append(assumed, t.node)
	}
	return s.related.With(assumed)
}

// scoreClasses spare a shape whose scores depend on other nodes from scoring all nodes after each placement. Nodes that
// had the same score, and lie in the same domains, go on having the same score until one of them gets a member.
type scoreClasses struct {
	// of has the class of each of the view's nodes, or 0 for one that has not been scored.
	of    []int
	count int
}

func (c *scoreClasses) separate(node int) {
	if c.of != nil && c.of[node] != 0 {
		c.count++
		c.of[node] = c.count
	}
}

// classify follows the scoring of some nodes.
func (v *view) classify(s *shape, nodes []int, scores []int64) {
	pod := s.scoring.pod
	if !s.profile.showsRelated() || s.nonMonotonic || !hasCrossNodeScore(pod) || !s.profile.related.CanRescore(s.scoring.state, pod) {
		return
	}
	keys := v.scoredTopologies()
	type class struct {
		domains string
		score   int64
	}
	s.classes = scoreClasses{of: make([]int, len(v.nodes))}
	numbers := map[class]int{}
	for i, node := range nodes {
		c := class{score: scores[i]}
		for _, key := range keys {
			c.domains += v.nodes[node].Node().Labels[key] + " "
		}
		if numbers[c] == 0 {
			s.classes.count++
			numbers[c] = s.classes.count
		}
		s.classes.of[node] = numbers[c]
	}
	for _, t := range v.trials {
		s.classes.separate(t.index)
	}
}

// scoredTopologies returns the node labels by which a member can change the scores of other nodes than its own.
func (v *view) scoredTopologies() []string {
	keys := sets.New[string]()
	for _, s := range v.shapes {
		pod := s.next()
		for _, term := range slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), preferredTerms(pod)) {
			keys.Insert(term.TopologyKey)
		}
		for _, c := range pod.Spec.TopologySpreadConstraints {
			keys.Insert(c.TopologyKey)
		}
	}
	return sets.List(keys.Delete(v1.LabelHostname))
}

// rescore scores one node of each class. It returns nil if a node has no class.
func (v *view) rescore(s *shape, nodes []int) []int64 {
	if s.classes.of == nil {
		return nil
	}
	// places has, for each class, where its example is among the examples, from 1.
	places := make([]int, s.classes.count+1)
	var examples []fwk.NodeInfo
	for _, node := range nodes {
		switch class := s.classes.of[node]; {
		case class == 0:
			return nil
		case places[class] == 0:
			examples = append(examples, v.nodes[node])
			places[class] = len(examples)
		}
	}
	feasible := examples
	if len(s.scoring.pod.Spec.TopologySpreadConstraints) > 0 {
		feasible = v.infos(nodes) // Their number weighs the constraints.
	}
	v.record(s.profile.related.Rescore(v.ctx, s.scoring.state, s.scoring.pod, feasible, v.relatedNodes(s)))
	ofExamples, scores := v.score(s, examples), make([]int64, len(nodes))
	for i, node := range nodes {
		scores[i] = ofExamples[places[s.classes.of[node]]-1]
	}
	v.steps += len(nodes)
	return scores
}
