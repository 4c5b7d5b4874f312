package whatif

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

const (
	// maxCachedShapes is the most shapes that a gang on the fast path may have.
	maxCachedShapes = 8
	// extraNodes lengthens a shortlist when scores apply that are not cached, so that they have a choice.
	// kube-scheduler also scores at least as many nodes.
	extraNodes = 100
	// growthFactor is how much longer each shortlist is than the last.
	growthFactor = 4
)

// search takes the fast path if it can: it plans on shortlists of the best nodes by the cached
// results. Otherwise it plans on all nodes.
func (m *model) search(req Request) placement.Result {
	if hasTopology(req.Tally.Goal) || !m.mayUseCaches() {
		return m.searchAll(req)
	}
	if m.followsTree && !m.hasCaches() {
		// Such a gang looks at all nodes to start. Caches only serve to turn it down quickly the next time.
		result := m.searchAll(req)
		if result.Verdict != placement.Placed {
			for _, s := range m.shapes {
				s.profile.cacheFor(s.cycle.pod)
			}
		}
		return result
	}
	m.refreshCaches()
	if m.err != nil {
		return m.searchAll(req)
	}
	// A shortlist tells quickly whether a gang fits, but the best place in a tree may be anywhere.
	result := m.searchShortlists(req)
	if result.Verdict != placement.Placed || !m.followsTree || len(m.nodes) == len(m.all) {
		return result
	}
	if result = m.searchAll(req); result.Verdict != placement.Placed {
		return m.searchShortlists(req)
	}
	return result
}

func (m *model) searchAll(req Request) placement.Result {
	m.buildProblem(m.all, req)
	return m.plan()
}

// searchShortlists plans the gang on the best few nodes, and on ever more if it must.
// The last list lacks only nodes that a real Filter has refused, so a failure there is final.
func (m *model) searchShortlists(req Request) placement.Result {
	// Each member may want a node of its own.
	count := max(req.Tally.Goal.Least(), 1)
	if m.uncachedScores {
		count = 2*count + extraNodes
	}
	for ; ; count *= growthFactor {
		m.listed = slices.Clone(m.heldIndexes)
		complete := true
		for _, s := range m.shapes {
			var all bool
			m.listed, all = s.resultCache.best(m.listed, count)
			complete = complete && all
		}
		slices.Sort(m.listed)
		m.listed = slices.Compact(m.listed)
		nodes := make([]fwk.NodeInfo, len(m.listed))
		for i, node := range m.listed {
			nodes[i] = m.all[node]
		}
		m.buildProblem(nodes, req)
		if !complete {
			m.Budget = 0 // More nodes help sooner than backtracking does.
		}
		if result := m.plan(); complete || result.Verdict == placement.Placed || m.err != nil {
			return result
		}
	}
}

// mayUseCaches reports whether the gang can take the fast path.
func (m *model) mayUseCaches() bool {
	return len(m.shapes) <= maxCachedShapes && !slices.ContainsFunc(m.shapes, func(s *shape) bool { return !m.cacheable(s) })
}

func (m *model) hasCaches() bool {
	return !slices.ContainsFunc(m.shapes, func(s *shape) bool { return s.profile.caches[cacheKey(s.cycle.pod)] == nil })
}

// refreshCaches prepares the fast path.
func (m *model) refreshCaches() {
	for _, s := range m.shapes {
		s.resultCache = s.profile.cacheFor(s.cycle.pod)
		m.uncachedScores = m.refreshCache(s.resultCache, s, m.heldIndexes) || m.uncachedScores
	}
}

// cacheable reports whether the cached results are enough to pick a shape's best nodes.
func (m *model) cacheable(s *shape) bool {
	if !s.profile.ReusesResults() || s.demand != nil || !m.preFilter(s) {
		return false
	}
	return s.cycle.scope != stateful && m.nonMonotonicPlugins(s).Len() == 0 && !hasCrossNodeScore(s.next())
}

func hasTopology(goal *gang.Goal) bool {
	return goal.Any(func(g *gang.Goal) bool { return g.Topology != gang.Topology{} })
}

// unlisted calls visit with each refusal that has kept nodes off the shortlist, and how many.
func (m *model) unlisted(s *shape, visit func(refusal *fwk.Status, nodes int)) {
	if len(m.nodes) == len(m.all) {
		return
	}
	listed := map[*nodeResult]int{}
	for _, node := range m.listed {
		listed[s.resultCache.nodes[node].nodeResult]++
	}
	for _, r := range s.resultCache.refusals {
		if r.nodes > listed[r] {
			visit(r.refusal, r.nodes-listed[r])
		}
	}
}

// indexInAll returns the index in the snapshot's list of one of the model's nodes.
func (m *model) indexInAll(node int) int {
	if len(m.nodes) == len(m.all) {
		return node
	}
	return m.listed[node]
}
