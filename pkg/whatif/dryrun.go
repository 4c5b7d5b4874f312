package whatif

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/placement"
)

// trialBudgetShare divides the budget of a plan that is one of many.
const trialBudgetShare = 8

// Vacancy plans a gang as if some pods had left. It must be closed.
type Vacancy struct {
	// Problem is as in a contention.Contest. Its nodes are in the order of the snapshot's list.
	Problem placement.Problem
	// Plan is the last that Without has found.
	Plan []*framework.PodInfo

	ctx        context.Context
	planner    Planner
	request    Request
	snapshot   *cache.Snapshot
	quantities []*quantity
	pods       map[*contention.Occupant]fwk.PodInfo
	// gone is nil until the snapshot has been copied to take pods out of it.
	gone sets.Set[*contention.Occupant]
	err  error
}

var _ contention.WhatIf = (*Vacancy)(nil)

// Nodes returns the nodes of the snapshot on which a request is planned.
func (p Planner) Nodes(req Request) ([]fwk.NodeInfo, error) {
	return p.profile(req).SnapshotSharedLister().NodeInfos().List()
}

// Vacate prepares the plans of a gang that does not fit.
func (p Planner) Vacate(ctx context.Context, req Request) (*Vacancy, error) {
	req.Budget, req.Refused, req.Resume = req.Budget/trialBudgetShare, nil, placement.Cursor{}
	v := &Vacancy{ctx: ctx, planner: p, request: req, pods: map[*contention.Occupant]fwk.PodInfo{}}
	return v, p.withModel(ctx, req, func(m *model) {
		m.frame(m.all, req)
		v.Problem, v.snapshot, v.quantities = m.Problem, m.snapshot, m.quantities
		for i, s := range m.shapes {
			v.Problem.Shapes[i].Nodes = s.hopeful
		}
	})
}

// Occupant returns the room of a pod on the node with the given index.
func (v *Vacancy) Occupant(node int, pod fwk.PodInfo) *contention.Occupant {
	o := &contention.Occupant{Node: node, Takes: make([]int64, len(v.quantities))}
	asked := pod.CalculateResource().Resource
	for i, q := range v.quantities {
		if q.taken != nil {
			o.Takes[i] = q.taken(asked)
		}
	}
	v.pods[o] = pod
	return o
}

// Without implements contention.WhatIf. After an error nothing fits.
func (v *Vacancy) Without(gone []*contention.Occupant) (nodes []int, fits bool) {
	if v.err = errors.Join(v.err, v.leaveOut(sets.New(gone...))); v.err != nil {
		return nil, false
	}
	v.err = v.planner.withModel(v.ctx, v.request, func(m *model) {
		result := m.search(v.request)
		for result.Rest != (placement.Cursor{}) {
			m.Resume = result.Rest
			result = placement.Plan(m.view, m.Problem)
		}
		if fits = result.Verdict == placement.Placed; fits {
			v.Plan = m.assign(result.Steps)
			for _, step := range result.Steps {
				nodes = append(nodes, m.indexInAll(step.Node))
			}
		}
	})
	return nodes, fits && v.err == nil
}

func (v *Vacancy) leaveOut(gone sets.Set[*contention.Occupant]) (err error) {
	if v.gone == nil {
		if err := v.snapshot.StartMutations(); err != nil {
			return err
		}
	}
	for o := range v.gone.Difference(gone) {
		err = errors.Join(err, v.snapshot.AddPod(v.pods[o], v.pods[o].GetPod().Spec.NodeName))
	}
	for o := range gone.Difference(v.gone) {
		pod := v.pods[o].GetPod()
		err = errors.Join(err, v.snapshot.RemovePod(klog.FromContext(v.ctx), pod, pod.Spec.NodeName))
	}
	v.gone = gone
	return err
}

// Close puts the snapshot back as it was, and returns any error that a plan has met.
func (v *Vacancy) Close() error {
	if v.gone == nil {
		return v.err
	}
	return errors.Join(v.err, v.snapshot.EndMutations())
}
