package whatif

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/placement"
)

const (
	// kube-scheduler looks at 5% of the nodes for a pod, or more. Each pod of a
	// kind earns its atlas as many, so that charting never costs much more than it saves.
	podsPerChart = 20
	// maxKinds bounds a profile's credit. Beyond it, all kinds start anew.
	maxKinds = 1024
)

// Suggest returns the best node for a pod by itself, if its kind is frequent and
// the atlas tells all that counts. Otherwise it returns "", and the scheduler looks as usual.
func (p Planner) Suggest(ctx context.Context, pod *v1.Pod, request func() Request) (node string, err error) {
	profile := p[pod.Spec.SchedulerName]
	// A held pod would satisfy an affinity in the plan, but not in the pod's own cycle.
	if len(profile.Extenders()) > 0 || pod.Status.NominatedNodeName != "" || len(fwk.GetPodAffinityTerms(pod.Spec.Affinity)) > 0 {
		return "", nil
	}
	nodes, err := profile.SnapshotSharedLister().NodeInfos().List()
	kind := kindOf(pod)
	if err != nil || !profile.affords(kind, nodes) {
		return "", err
	}
	req := request()
	err = p.withModel(ctx, req, func(m *model) {
		if held, ok := m.chartAll(req); ok && !m.otherScores {
			if result := m.searchShortlists(req, held); result.Verdict == placement.Placed {
				node = m.nodes[result.Steps[0].Node].Node().Name
			}
		}
	})
	if node == "" {
		profile.credit[kind] -= podsPerChart * len(nodes) // It is not worth asking again soon.
	}
	return node, err
}

// affords pays for bringing a kind's atlas up to date, if the kind has earned that.
func (p *Profile) affords(kind string, nodes []fwk.NodeInfo) bool {
	if len(p.credit) >= maxKinds {
		clear(p.credit)
	}
	p.credit[kind] = min(p.credit[kind]+len(nodes)/podsPerChart+1, len(nodes))
	stale := len(nodes)
	if a := p.atlases[kind]; a != nil && p.credit[kind] > 0 {
		for i, node := range nodes[:min(len(nodes), len(a.nodes))] {
			if a.nodes[i].current(node) {
				stale--
			}
		}
	}
	if stale > p.credit[kind] {
		return false
	}
	p.credit[kind] -= stale
	return true
}
