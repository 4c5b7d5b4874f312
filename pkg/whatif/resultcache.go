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

// The plugins whose results are cached. They depend on nothing but the pod's spec and the NodeInfo,
// except that ImageLocality also weighs an image by how many nodes have it, which may go stale.
var (
	cachedFilters = sets.New(names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity,
		names.NodePorts, names.NodeResourcesFit, names.NodeDeclaredFeatures)
	cachedScores = sets.New(cachedScoreNames[:]...)
	// cachedScoreNames is an array so that its length can size rawScores.
	cachedScoreNames = [...]string{names.TaintToleration, names.NodeAffinity, names.ImageLocality,
		names.NodeResourcesFit, names.NodeResourcesBalancedAllocation, acceleratorPacking}
	// usageScores are those that change as a node fills. They are not normalized.
	usageScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation, acceleratorPacking)
)

// maxCaches bounds a profile's memory. The cache that was used least recently is dropped.
const maxCaches = 64

// resultCache holds the cached plugins' result for each node, for pods with one cacheKey. It outlives
// gangs: the plugins run again on a node only when its generation has changed.
type resultCache struct {
	// anySize is set if it leaves out NodeResourcesFit and the scores.
	anySize bool
	// nodes are in the order of the snapshot's list.
	nodes []cacheEntry
	// refusals and feasible hold each distinct result once. Nodes with the same result share it.
	refusals map[string]*nodeResult
	feasible map[rawScores]*nodeResult
	lastUse  int
}

// cacheEntry is one node's result, as of a generation of its NodeInfo.
type cacheEntry struct {
	generation int64
	// nodeResult is nil for a node on which the plugins have not run.
	*nodeResult
}

func (e cacheEntry) isOf(generation int64) bool {
	return e.nodeResult != nil && e.generation == generation
}

// rawScores are the scores of a node before they are normalized, in the order of the plugins.
type rawScores [len(cachedScoreNames)]int64

// nodeResult is a result of the cached plugins, with the number of nodes that have it.
type nodeResult struct {
	nodes int
	// refusal is nil if the nodes fit. Then they have raw scores, and a total as of the last call of normalize.
	refusal *fwk.Status
	raw     []fwk.PluginScore
	total   int64
}

// cacheKey is equal for pods that share a resultCache. They may differ in rules between pods, which no
// cached plugin reads.
func cacheKey(pod *v1.Pod) string {
	spec := pod.Spec
	spec.SchedulingGroup, spec.TopologySpreadConstraints = nil, nil
	if a := spec.Affinity; a != nil {
		spec.Affinity = &v1.Affinity{NodeAffinity: a.NodeAffinity}
	}
	return specKey(spec)
}

func (p *Profile) cacheFor(pod *v1.Pod) *resultCache { return p.cacheByKey(cacheKey(pod), false) }

// cacheForAnySize returns the cache of the pods that differ from one only in what their containers ask for.
func (p *Profile) cacheForAnySize(pod *v1.Pod) *resultCache {
	sizeless := &v1.Pod{Spec: pod.Spec}
	for _, containers := range []*[]v1.Container{&sizeless.Spec.InitContainers, &sizeless.Spec.Containers} {
		*containers = slices.Clone(*containers)
		for i := range *containers {
			(*containers)[i].Resources, (*containers)[i].Image = v1.ResourceRequirements{}, ""
		}
	}
	return p.cacheByKey("any size "+cacheKey(sizeless), true)
}

func (p *Profile) cacheByKey(key string, anySize bool) *resultCache {
	// A node's generation does not change when it gets devices, but its score does.
	if revision := p.devices.Catalog().Revision; revision != p.devicesRevision {
		p.devicesRevision = revision
		clear(p.caches)
	}
	if p.caches[key] == nil {
		if len(p.caches) == maxCaches {
			delete(p.caches, slices.MinFunc(slices.Collect(maps.Keys(p.caches)), func(a, b string) int {
				return cmp.Compare(p.caches[a].lastUse, p.caches[b].lastUse)
			}))
		}
		p.caches[key] = &resultCache{anySize: anySize, refusals: map[string]*nodeResult{}, feasible: map[rawScores]*nodeResult{}}
	}
	p.cacheUses++
	p.caches[key].lastUse = p.cacheUses
	return p.caches[key]
}

// refreshCache brings a cache of a shape up to date. It leaves out the held nodes, since a hold does not
// change a node's generation. It reports whether any Score plugin applies that is not cached.
func (v *view) refreshCache(c *resultCache, s *shape, held []int) (uncachedScores bool) {
	c.resize(len(v.all))
	var stale []int
	var infos []fwk.NodeInfo
	for i, generation := range v.network.generations {
		if len(held) > 0 && held[0] == i {
			c.set(i, cacheEntry{})
			held = held[1:]
		} else if !c.nodes[i].isOf(generation) {
			stale, infos = append(stale, i), append(infos, v.all[i])
		}
	}

	if c.anySize && len(stale) == 0 {
		c.dropUnused()
		return false
	}

	skipped := s.profile.filters.Difference(cachedFilters)
	if c.anySize {
		skipped.Insert(names.NodeResourcesFit)
	}
	state, pod := s.cycle.without(skipped).state, s.cycle.pod
	if !c.anySize {
		v.record(s.profile.RunPreScorePlugins(v.ctx, state, pod, infos))
		others := sets.KeySet(s.profile.weights).Difference(cachedScores)
		// These two never skip, but score only pods with devices or unbound volumes, which do not come here.
		uncachedScores = others.Difference(state.GetSkipScorePlugins()).Delete(names.DynamicResources, names.VolumeBinding).Len() > 0
		state.SetSkipScorePlugins(state.GetSkipScorePlugins().Union(others))
	}

	results := make([]nodeResult, len(stale))
	v.each(s.profile, len(stale), func(i int) {
		found := &results[i]
		if found.refusal = s.profile.RunFilterPlugins(v.ctx, state, pod, infos[i]); found.refusal.IsSuccess() && !c.anySize {
			found.raw, found.refusal = s.profile.RunRawScorePlugins(v.ctx, state, pod, infos[i])
		}
	})
	for i, found := range results {
		v.record(found.refusal)
		if v.err != nil {
			break // An error must not be cached as a result.
		}
		c.set(stale[i], cacheEntry{infos[i].GetGeneration(), c.shared(found)})
	}
	if v.err == nil {
		v.record(c.normalize(v.ctx, s.profile, state, pod))
	}
	return uncachedScores
}

func (c *resultCache) resize(nodes int) {
	if missing := nodes - len(c.nodes); missing > 0 {
		c.nodes = append(c.nodes, make([]cacheEntry, missing)...)
	}
	for i := nodes; i < len(c.nodes); i++ {
		c.set(i, cacheEntry{})
	}
	c.nodes = c.nodes[:nodes]
}

func (c *resultCache) set(node int, entry cacheEntry) {
	if old := c.nodes[node].nodeResult; old != nil {
		old.nodes--
	}
	c.nodes[node] = entry
	if entry.nodeResult != nil {
		entry.nodes++
	}
}

// shared returns the one copy of a result.
func (c *resultCache) shared(found nodeResult) *nodeResult {
	if !found.refusal.IsSuccess() {
		return intern(c.refusals, found.refusal.Message(), found)
	}
	var scores rawScores
	for i, score := range found.raw {
		scores[i] = score.Score
	}
	return intern(c.feasible, scores, nodeResult{raw: found.raw})
}

func intern[K comparable](known map[K]*nodeResult, key K, found nodeResult) *nodeResult {
	if known[key] == nil {
		known[key] = new(found)
	}
	return known[key]
}

func (c *resultCache) dropUnused() {
	maps.DeleteFunc(c.refusals, func(_ string, r *nodeResult) bool { return r.nodes == 0 })
	maps.DeleteFunc(c.feasible, func(_ rawScores, r *nodeResult) bool { return r.nodes == 0 })
}

// normalize works out the total of each result. Scores are normalized by their minimum and maximum, so
// one node with each result is as good as all nodes.
func (c *resultCache) normalize(ctx context.Context, p *Profile, state fwk.CycleState, pod *v1.Pod) *fwk.Status {
	c.dropUnused()
	feasible := slices.Collect(maps.Values(c.feasible))
	if len(feasible) <= 1 {
		return nil
	}
	scores := make([]fwk.NodePluginScores, len(feasible))
	for i, r := range feasible {
		scores[i].RawScores = r.raw
	}
	status := p.NormalizeScores(ctx, state, pod, scores)
	for i, r := range feasible {
		r.total = scores[i].TotalScore
	}
	return status
}

// best appends the count best nodes by score, ties going to the earlier. It reports whether those are
// all that fit.
func (c *resultCache) best(nodes []int, count int) (_ []int, all bool) {
	feasible := slices.SortedFunc(maps.Values(c.feasible), func(x, y *nodeResult) int { return cmp.Compare(y.total, x.total) })
	// Of the nodes with the lowest total that is taken, there may be places for only some.
	lowest, places, fitting := int64(0), 0, 0
	for i, r := range feasible {
		if fitting < count && (i == 0 || r.total < lowest) {
			lowest, places = r.total, count-fitting
		}
		fitting += r.nodes
	}
	for i, left := 0, min(count, fitting); left > 0; i++ {
		node := c.nodes[i]
		if node.nodeResult == nil || node.refusal != nil || node.total < lowest {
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
