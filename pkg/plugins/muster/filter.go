package muster

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/placement"
	"muster.dev/muster/pkg/status"
	"muster.dev/muster/pkg/whatif"
)

// notAdmitted sends a member back to wait outside the queue. Users never see it.
const notAdmitted = "the pod waits for its gang"

// PreFilter plans a gang in one member's cycle, and pins each member to its planned node.
func (p *Plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if whatif.IsTrial(state) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	c := &cycle{Cycle: p.beginCycle(ctx, pod)}
	c.anchor(p.profile())
	state.Write(cycleKey, c)
	switch c.Task {
	case coordinator.NotAdmitted:
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, notAdmitted)
	case coordinator.Pinned:
		return &fwk.PreFilterResult{NodeNames: sets.New(c.Assignment.Node())}, nil
	case coordinator.Plain, coordinator.Surplus:
		node, err := p.planner.Suggest(ctx, pod, func() whatif.Request { return p.requestAlone(pod, c) })
		if node != "" || err != nil {
			return &fwk.PreFilterResult{NodeNames: sets.New(node)}, fwk.AsStatus(err)
		}
	}
	if p.holds.Empty() && len(c.required) == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	held := p.holds.Barring(c.Requester)
	c.closed = p.profile().ClosedDomains(pod, held)
	return nil, fwk.AsStatus(p.profile().HoldSharedDevices(ctx, state, pod, held))
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (*Plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

var verdictLabels = map[placement.Verdict]string{
	placement.Placed: status.VerdictPlaced,
	placement.NoFit:  status.VerdictNoFit,
	placement.GaveUp: status.VerdictGaveUp,
}

// beginCycle returns what the pod does in this cycle, having planned its gang if that was its task.
func (e *Engine) beginCycle(ctx context.Context, pod *v1.Pod) coordinator.Cycle {
	if e.isOvertaken(pod) {
		return coordinator.Cycle{Task: coordinator.NotAdmitted}
	}
	e.staleMu.Lock()
	defer e.staleMu.Unlock()
	c := e.coordinator.BeginCycle(pod)
	if c.Task != coordinator.Planning {
		return c
	}
	began := time.Now()
	planCtx, done := e.coordinator.WhileNeeded(ctx, c.Gang)
	defer done()
	outcome, err := e.planner.Plan(planCtx, c.Request)
	if len(outcome.Stale) > 0 && err == nil {
		// The gang may fit with those devices, and then nobody must be evicted for it.
		if err = e.releaseStale(ctx, outcome.Stale...); err == nil {
			outcome, err = e.planner.Plan(planCtx, c.Request)
		}
	}
	verdict := verdictLabels[outcome.Verdict]
	if cause := context.Cause(planCtx); err != nil && cause != nil {
		verdict, err = status.VerdictAbandoned, cause
	} else if err != nil {
		verdict = status.VerdictError
	}
	next := e.coordinator.FinishPlan(planCtx, pod, c, outcome, time.Since(began), err)

	took := time.Since(began)
	status.PlanDuration.WithLabelValues(verdict).Observe(took.Seconds())
	klog.FromContext(ctx).V(3).Info("Planned a gang", "gang", c.Gang, "need", c.Request.Tally.Need, "verdict", verdict, "took", took, "err", err)
	return next
}

// Filter keeps a member on its planned node, and other pods out of held room.
// PreFilter's list of nodes is not enough: a nominated node is tried before it.
func (p *Plugin) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if whatif.IsTrial(state) {
		return nil
	}
	c := cycleOf(state)
	if c.Task == coordinator.Pinned {
		// The plan has left room for every hold that it must respect.
		if node.Node().Name != c.Assignment.Node() {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not the pod's planned node")
		}
		return nil
	}
	for _, d := range c.required {
		if !d.has(node.Node()) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were outside the gang's domain of "+d.Label)
		}
	}
	if status := c.closed.Filter(node.Node()); status != nil {
		return status
	}
	return p.profile().FitsBeside(ctx, state, pod, node, p.holds.On(node.Node().Name, c.Requester))
}

var hasPlannedNode = fwk.NewStatus(fwk.Unschedulable, "the pod has a planned node")

// SignPod keeps batching on for pods that choose their own node. A batch only suggests one, which
// Filter still checks, so Muster adds nothing to the signature.
func (p *Plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if p.coordinator.IsStarting(pod) {
		return nil, hasPlannedNode
	}
	return nil, nil
}
