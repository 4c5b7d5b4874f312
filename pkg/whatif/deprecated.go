package whatif

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Vacancy plans a gang as if some pods had left.
//
// Deprecated: Use DryRun.
type Vacancy = DryRun

// Vacate prepares the plans of a gang that does not fit.
//
// Deprecated: Use Planner.DryRun.
func (p Planner) Vacate(ctx context.Context, req Request) (*DryRun, error) { return p.DryRun(ctx, req) }

// Occupant returns the room of a pod on the node with the given index.
//
// Deprecated: Use DryRun.Candidate.
func (d *DryRun) Occupant(node int, pod fwk.PodInfo) *contention.Candidate {
	return d.Candidate(node, pod)
}

// HoldsBack returns the status of a plugin that keeps the pod out of the queue.
//
// Deprecated: Use Profile.GatedBy.
func (p *Profile) HoldsBack(ctx context.Context, pod *v1.Pod) *fwk.Status { return p.GatedBy(ctx, pod) }

// Homes returns the values of a label on some nodes, the most frequent first.
//
// Deprecated: Use PlacedDomains.
func Homes(lister fwk.NodeInfoLister, key string, nodes []string) []string {
	return PlacedDomains(lister, topology.Level{Label: key}, nodes)
}

// RequiredHome returns the one domain that new members must join, if there is one yet.
//
// Deprecated: Use RequiredDomain.
func RequiredHome(lister fwk.NodeInfoLister, anchor gang.Anchor) []string {
	return RequiredDomain(lister, topology.Level{Label: anchor.Required}, anchor.Nodes)
}
