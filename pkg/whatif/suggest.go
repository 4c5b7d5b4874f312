package whatif

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/placement"
)

const (
	// worthCharting is how many pods of a kind it takes to repay the cost of its
	// atlas. kube-scheduler looks at only some of the nodes for each.
	worthCharting = 4
	maxSightings  = 1024
)

// Suggest returns the best node for a pod by itself, if its kind is frequent and
// the atlas tells all that counts. Otherwise it returns "", and the scheduler looks as usual.
func (p Planner) Suggest(ctx context.Context, pod *v1.Pod, request func() Request) (node string, err error) {
	profile := p[pod.Spec.SchedulerName]
	if len(profile.Extenders()) > 0 || pod.Status.NominatedNodeName != "" || !profile.frequent(pod) {
		return "", nil
	}
	req := request()
	err = p.withModel(ctx, req, func(m *model) {
		if held, ok := m.chartAll(req); ok && !m.otherScores {
			if result := m.searchShortlists(req, held); result.Verdict == placement.Placed {
				node = m.nodes[result.Steps[0].Node].Node().Name
			}
		}
		if node == "" {
			profile.sightings[kindOf(pod)] = -maxSightings // It is not worth asking again soon.
		}
	})
	return node, err
}

func (p *Profile) frequent(pod *v1.Pod) bool {
	if len(p.sightings) >= maxSightings {
		clear(p.sightings)
	}
	kind := kindOf(pod)
	p.sightings[kind]++
	return p.sightings[kind] >= worthCharting
}
