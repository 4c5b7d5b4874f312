package whatif

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/placement"
)

const (
	// podsPerRefresh is how many pods earn the credit to refresh all nodes of a cache. kube-scheduler
	// filters at least 5% of the nodes for each pod, so refreshing never costs much more than it saves.
	podsPerRefresh = 20
	// maxCreditKeys bounds the size of a profile's refreshCredit, which is cleared when it is full.
	maxCreditKeys = 1024
)

// Suggest returns the best node for a pod that is scheduled by itself: if it should follow the network's tree, or if
// pods like it are frequent and the cached plugins are all that score it. Otherwise it returns "", and the
// scheduler searches as usual.
func (p Planner) Suggest(ctx context.Context, pod *v1.Pod, request func() Request) (node string, err error) {
	profile := p[pod.Spec.SchedulerName]
	// A held pod would satisfy an affinity in the plan, but not in the pod's own cycle.
	hasAffinity := len(fwk.GetPodAffinityTerms(pod.Spec.Affinity)) > 0
	if hasAffinity || len(profile.Extenders()) > 0 || pod.Status.NominatedNodeName != "" {
		return "", nil
	}
	if profile.followsTree(ctx, pod) {
		req := request()
		err = p.withModel(ctx, req, func(m *model) { node = m.onlyNode(m.search(req)) })
		return node, err
	}
	nodes, err := profile.SnapshotSharedLister().NodeInfos().List()
	key := cacheKey(pod)
	if err != nil || !profile.payForRefresh(key, nodes) {
		return "", err
	}
	req := request()
	if hasTopology(req.Tally.Goal) {
		return "", nil
	}
	req.Tally.ByRank = nil // It matters only in the tree, and may be long.
	err = p.withModel(ctx, req, func(m *model) {
		if !m.mayUseCaches() {
			return
		}
		if m.refreshCaches(); m.err == nil && !m.uncachedScores {
			node = m.onlyNode(m.searchShortlists(req))
		}
	})
	if node == "" {
		profile.refreshCredit[key] -= podsPerRefresh * len(nodes) // It is not worth asking again soon.
	}
	return node, err
}

// onlyNode returns that of a plan for one pod, or "".
func (m *model) onlyNode(result placement.Result) string {
	if result.Verdict != placement.Placed {
		return ""
	}
	return m.nodes[result.Steps[0].Node].Node().Name
}

// followsTree reports whether the tree, which the scheduler's own cycle does not know, decides where a pod should go.
func (p *Profile) followsTree(ctx context.Context, pod *v1.Pod) bool {
	info := &framework.PodInfo{Pod: pod}
	if len(pod.Spec.ResourceClaims) == 0 && len(info.CalculateResource().Resource.GetScalarResources()) == 0 || hasCrossNodeScore(pod) {
		return false
	}
	network := p.currentNetwork(ctx)
	return len(network.Tree) > 0 && network.asked(info).Any()
}

// payForRefresh adds one pod's credit to a cache. If the credit then covers the nodes that are out of
// date, it takes that much off and returns true.
func (p *Profile) payForRefresh(key string, nodes []fwk.NodeInfo) bool {
	if len(p.refreshCredit) >= maxCreditKeys {
		clear(p.refreshCredit)
	}
	p.refreshCredit[key] = min(p.refreshCredit[key]+len(nodes)/podsPerRefresh+1, len(nodes))
	stale := len(nodes)
	if c := p.caches[key]; c != nil && p.refreshCredit[key] > 0 {
		for i, node := range nodes[:min(len(nodes), len(c.nodes))] {
			if c.nodes[i].isOf(node.GetGeneration()) {
				stale--
			}
		}
	}
	if stale > p.refreshCredit[key] {
		return false
	}
	p.refreshCredit[key] -= stale
	return true
}
