package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// acceleratorPacking is the name of Muster's own Score plugin, whose package lies above this one.
const acceleratorPacking = "AcceleratorPacking"

// The plugins whose answer depends on nothing but the pod's spec and the NodeInfo.
// ImageLocality also weighs an image by how widespread it is, which may go stale.
var (
	chartedFilters = sets.New(names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity,
		names.NodePorts, names.NodeResourcesFit, names.NodeDeclaredFeatures)
	chartedScores = sets.New(names.TaintToleration, names.NodeAffinity, names.ImageLocality).Union(roomScores)
	// roomScores are those that change as a node fills. They are not normalized.
	roomScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation, acceleratorPacking)
)

// maxAtlases bounds a profile's memory. The one that was used least recently goes.
const maxAtlases = 64

// atlas remembers what the charted plugins say of each node for one kind of pod.
// It outlives gangs: a node is asked about again when its generation has changed.
type atlas struct {
	// nodes are in the order of the snapshot's list.
	nodes []charted
	// refusals and grades are shared by the nodes that got the same answer.
	refusals map[string]*answer
	grades   map[grade]*answer
	lastUse  int
}

// charted is what an atlas knows of one node.
type charted struct {
	generation int64
	// answer is nil for a node that has not been asked about.
	*answer
}

func (c charted) current(node fwk.NodeInfo) bool {
	return c.answer != nil && c.generation == node.GetGeneration()
}

// grade is the raw scores of a node, in the order of the plugins.
type grade [6]int64

// answer is what the charted plugins have said of a number of nodes.
type answer struct {
	nodes int
	// refusal is nil if the nodes fit. Then they have raw scores, and a total as of the last ranking.
	refusal *fwk.Status
	raw     []fwk.PluginScore
	total   int64
}

// kindOf is equal for pods that share an atlas. Rules between pods are not charted, so they may differ in those.
func kindOf(pod *v1.Pod) string {
	spec := pod.Spec
	spec.SchedulingGroup, spec.TopologySpreadConstraints = nil, nil
	if a := spec.Affinity; a != nil {
		spec.Affinity = &v1.Affinity{NodeAffinity: a.NodeAffinity}
	}
	return specKey(spec)
}

func (p *Profile) atlasOf(pod *v1.Pod) *atlas {
	key := kindOf(pod)
	if p.atlases[key] == nil {
		if len(p.atlases) == maxAtlases {
			delete(p.atlases, slices.MinFunc(slices.Collect(maps.Keys(p.atlases)), func(a, b string) int {
				return cmp.Compare(p.atlases[a].lastUse, p.atlases[b].lastUse)
			}))
		}
		p.atlases[key] = &atlas{refusals: map[string]*answer{}, grades: map[grade]*answer{}}
	}
	p.atlasUses++
	p.atlases[key].lastUse = p.atlasUses
	return p.atlases[key]
}

// chart brings a shape's atlas up to date. It leaves out the held nodes, whose
// generation does not tell of their holds. It reports whether other scores than the charted ones apply.
func (v *view) chart(s *shape, held []int) (otherScores bool) {
	a := s.atlas
	a.resize(len(v.all))
	var stale []int
	var infos []fwk.NodeInfo
	for i, node := range v.all {
		if len(held) > 0 && held[0] == i {
			a.set(i, charted{})
			held = held[1:]
		} else if !a.nodes[i].current(node) {
			stale, infos = append(stale, i), append(infos, node)
		}
	}

	state, pod := s.cycle.state.Clone(), s.cycle.pod
	state.SetSkipFilterPlugins(state.GetSkipFilterPlugins().Union(s.profile.filters.Difference(chartedFilters)))
	v.note(s.profile.RunPreScorePlugins(v.ctx, state, pod, infos))
	others := sets.KeySet(s.profile.weights).Difference(chartedScores)
	// These two do not skip, but score only claims that pick from a node, and such pods are not charted.
	otherScores = others.Difference(state.GetSkipScorePlugins()).Delete(names.DynamicResources, names.VolumeBinding).Len() > 0
	state.SetSkipScorePlugins(state.GetSkipScorePlugins().Union(others))

	answers := make([]answer, len(stale))
	v.each(s.profile, len(stale), func(i int) {
		found := &answers[i]
		if found.refusal = s.profile.RunFilterPlugins(v.ctx, state, pod, infos[i]); found.refusal.IsSuccess() {
			found.raw, found.refusal = s.profile.RunRawScorePlugins(v.ctx, state, pod, infos[i])
		}
	})
	for i, found := range answers {
		v.note(found.refusal)
		if v.err != nil {
			break // An error must not be remembered as an answer.
		}
		a.set(stale[i], charted{infos[i].GetGeneration(), a.share(found)})
	}
	if v.err == nil {
		v.note(a.rank(v.ctx, s.profile, state, pod))
	}
	return otherScores
}

func (a *atlas) resize(nodes int) {
	if missing := nodes - len(a.nodes); missing > 0 {
		a.nodes = append(a.nodes, make([]charted, missing)...)
	}
	for i := nodes; i < len(a.nodes); i++ {
		a.set(i, charted{})
	}
	a.nodes = a.nodes[:nodes]
}

func (a *atlas) set(node int, c charted) {
	if old := a.nodes[node].answer; old != nil {
		old.nodes--
	}
	a.nodes[node] = c
	if c.answer != nil {
		c.nodes++
	}
}

// share returns the one copy of an answer.
func (a *atlas) share(found answer) *answer {
	if !found.refusal.IsSuccess() {
		return intern(a.refusals, found.refusal.Message(), found)
	}
	var g grade
	for i, score := range found.raw {
		g[i] = score.Score
	}
	return intern(a.grades, g, answer{raw: found.raw})
}

func intern[K comparable](shared map[K]*answer, key K, found answer) *answer {
	if shared[key] == nil {
		shared[key] = new(found)
	}
	return shared[key]
}

// rank totals the grades. Scores are normalized by their extremes, so one node of each grade stands for all.
func (a *atlas) rank(ctx context.Context, p *Profile, state fwk.CycleState, pod *v1.Pod) *fwk.Status {
	maps.DeleteFunc(a.refusals, func(_ string, r *answer) bool { return r.nodes == 0 })
	maps.DeleteFunc(a.grades, func(_ grade, g *answer) bool { return g.nodes == 0 })
	grades := slices.Collect(maps.Values(a.grades))
	if len(grades) <= 1 {
		return nil
	}
	scores := make([]fwk.NodePluginScores, len(grades))
	for i, g := range grades {
		scores[i].RawScores = g.raw
	}
	status := p.NormalizeScores(ctx, state, pod, scores)
	for i, g := range grades {
		g.total = scores[i].TotalScore
	}
	return status
}

// best appends the first nodes by score, and then by order. It reports whether those are all that fit.
func (a *atlas) best(nodes []int, count int) (_ []int, all bool) {
	grades := slices.SortedFunc(maps.Values(a.grades), func(x, y *answer) int { return cmp.Compare(y.total, x.total) })
	// Of the nodes with the lowest total that is taken, there may be places for only some.
	lowest, places, fitting := int64(0), 0, 0
	for i, g := range grades {
		if fitting < count && (i == 0 || g.total < lowest) {
			lowest, places = g.total, count-fitting
		}
		fitting += g.nodes
	}
	for i, left := 0, min(count, fitting); left > 0; i++ {
		node := a.nodes[i]
		if node.answer == nil || node.refusal != nil || node.total < lowest {
			continue
		}
		if node.total == lowest {
			if places == 0 {
				continue
			}
			places--
		}
		nodes = append(nodes, i)
		left--
	}
	return nodes, fitting <= count
}
