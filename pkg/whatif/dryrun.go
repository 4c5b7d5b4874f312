package whatif

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

// DryRun plans a gang as if some pods had left. It must be closed.
type DryRun struct {
	// Problem is as in a contention.VictimProblem. Its nodes are in the order of the snapshot's list.
	Problem placement.Problem
	// Plan is the last that Without has found.
	Plan []*framework.PodInfo

	ctx          context.Context
	planner      Planner
	request      Request
	searchBudget int
	snapshot     *cache.Snapshot
	quantities   []*quantity
	nodes        []fwk.NodeInfo
	pods         map[*contention.Candidate]fwk.PodInfo
	// held are the request's holds, and reserved has the candidates that stand for some of them.
	held     []holds.Hold
	reserved map[fwk.PodInfo]*contention.Candidate
	// users is nil unless the gang asks for devices.
	users *devices.Users
	// gone is nil until the snapshot has been copied to take pods out of it.
	gone sets.Set[*contention.Candidate]
	err  error
}

var _ contention.WhatIf = (*DryRun)(nil)

// Nodes returns the nodes of the snapshot on which a request is planned.
func (p Planner) Nodes(req Request) ([]fwk.NodeInfo, error) {
	return p.profile(req).SnapshotSharedLister().NodeInfos().List()
}

// HasLocalVolume is as in a claims.Reader, for a pod of a request.
func (p Planner) HasLocalVolume(req Request, pod *v1.Pod) bool {
	return p.profile(req).claims.HasLocalVolume(pod)
}

// DryRun prepares the plans of a gang that does not fit.
func (p Planner) DryRun(ctx context.Context, req Request) (*DryRun, error) {
	searchBudget := req.Budget
	req.Budget, req.Refused, req.Resume = req.shared.forDryRun(searchBudget), nil, placement.Cursor{}
	d := &DryRun{ctx: ctx, planner: p, request: req, searchBudget: searchBudget, held: req.Held, pods: map[*contention.Candidate]fwk.PodInfo{}}
	return d, p.withModel(ctx, req, func(m *model) {
		if m.devices != nil {
			d.request.devices, d.users = m.devices, m.devices.Users(m.all, p.profile(req).SharedInformerFactory().Core().V1().Pods().Lister(), req.Pending)
			d.users.LeaveOut(nil)
		}
		m.buildProblem(m.all, req)
		d.Problem, d.snapshot, d.quantities, d.nodes = m.Problem, m.snapshot, m.quantities, m.all
		d.Problem.FindTwins = nil // The model does not outlast this call.
		for i, s := range m.shapes {
			d.Problem.Shapes[i].Nodes = m.largeEnough(i, s.resolvableNodes)
		}
		for i, q := range d.quantities {
			for node, info := range d.nodes {
				if q.isSharedFrom(info, m.devices) {
					d.Problem.Nodes[node].Free[i] = placement.Unlimited
				}
			}
		}
	})
}

// Candidate describes a pod on the node with the given index, so that Without can remove it.
func (d *DryRun) Candidate(node int, pod fwk.PodInfo) *contention.Candidate {
	c := &contention.Candidate{Node: node, Takes: make([]int64, len(d.quantities))}
	asked := pod.CalculateResource().Resource
	for i, q := range d.quantities {
		switch {
		case q.isSharedFrom(d.nodes[node], d.request.devices): // The Problem does not count them.
		case q.isDevicesOn(d.nodes[node]):
			c.Takes[i] = d.users.Frees(pod.GetPod().UID, q.devices.Selection, d.nodes[node].Node())
		case q.taken != nil:
			c.Takes[i] = q.taken(asked)
		}
	}
	d.pods[c] = pod
	return c
}

// ReservedBefore returns as candidates the held pods of the reservations that come before a rank, if their gangs are expected to end.
func (d *DryRun) ReservedBefore(rank gang.Rank) (candidates []*contention.Candidate) {
	byNode := map[string][]holds.Hold{}
	for _, h := range d.held {
		if !h.Ends.IsZero() && h.Rank.Before(rank) {
			byNode[h.Node()] = append(byNode[h.Node()], h)
		}
	}
	d.reserved = map[fwk.PodInfo]*contention.Candidate{}
	for node, info := range d.nodes {
		for _, h := range byNode[info.Node().Name] {
			c := d.Candidate(node, h.Pod)
			c.Ends, d.reserved[h.Pod], candidates = h.Ends, c, append(candidates, c)
		}
	}
	return candidates
}

// Without implements contention.WhatIf. After an error nothing fits.
func (d *DryRun) Without(gone []*contention.Candidate) (nodes []int, fits bool) {
	pods := sets.New(gone...)
	if len(d.reserved) > 0 {
		d.request.Held = slices.DeleteFunc(slices.Clone(d.held), func(h holds.Hold) bool { return pods.Has(d.reserved[h.Pod]) })
		pods.Delete(slices.Collect(maps.Values(d.reserved))...)
	}
	if d.err = errors.Join(d.err, d.leaveOut(pods)); d.err != nil {
		return nil, false
	}
	d.request.Budget = d.request.shared.forDryRun(d.searchBudget)
	d.err = d.planner.withModel(d.ctx, d.request, func(m *model) {
		result := m.search(d.request)
		for result.Rest != (placement.Cursor{}) {
			m.Resume = result.Rest
			result = m.plan()
		}
		if fits = result.Verdict == placement.Placed; fits {
			d.Plan = m.assign(result.Steps)
			for _, step := range result.Steps {
				nodes = append(nodes, m.indexInAll(step.Node))
			}
		}
	})
	return nodes, fits && d.err == nil
}

// FitsOutside is like Without, and keeps the plan off some nodes.
func (d *DryRun) FitsOutside(closed []int, gone []*contention.Candidate) bool {
	defer d.closeNodes(closed)()
	_, fits := d.Without(gone)
	return fits
}

// PlaceMost returns as many members as fit in the free room outside some nodes.
func (d *DryRun) PlaceMost(closed []int) (plan []*framework.PodInfo) {
	defer d.closeNodes(closed)()
	d.err = errors.Join(d.err, d.planner.withModel(d.ctx, d.request, func(m *model) {
		steps, placed := m.search(d.request).Steps, map[*placement.ShapeCount]int{}
		for i, step := range steps {
			steps[i].Member = placed[step.Lot] // A search that fails does not choose them.
			placed[step.Lot]++
		}
		plan = m.assign(steps)
	}))
	return plan
}

func (d *DryRun) closeNodes(nodes []int) (reopen func()) {
	for _, node := range nodes {
		d.request.closed = append(d.request.closed, d.nodes[node].Node().Name)
	}
	return func() { d.request.closed = nil }
}

func (d *DryRun) leaveOut(gone sets.Set[*contention.Candidate]) (err error) {
	if d.gone == nil {
		if err := d.snapshot.StartMutations(); err != nil {
			return err
		}
	}
	for c := range d.gone.Difference(gone) {
		err = errors.Join(err, d.snapshot.AddPod(d.pods[c], d.pods[c].GetPod().Spec.NodeName))
	}
	for c := range gone.Difference(d.gone) {
		pod := d.pods[c].GetPod()
		err = errors.Join(err, d.snapshot.RemovePod(klog.FromContext(d.ctx), pod, pod.Spec.NodeName))
	}
	if d.gone = gone; d.users != nil {
		uids := make(sets.Set[types.UID], len(gone))
		for c := range gone {
			uids.Insert(d.pods[c].GetPod().UID)
		}
		d.users.LeaveOut(uids)
	}
	return err
}

// Releasing reports whether the plans count on devices whose pods have gone, but that are still allocated.
func (d *DryRun) Releasing() bool { return d.users != nil && d.users.Releasing() }

// Close puts the snapshot back as it was, and returns any error that a plan has met.
func (d *DryRun) Close() error {
	if d.gone == nil {
		return d.err
	}
	return errors.Join(d.err, d.snapshot.EndMutations())
}
