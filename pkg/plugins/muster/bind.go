package muster

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/pkg/apicall"
	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/sources"
)

var (
	errPodGone        = errors.New("the pod is gone")
	errBoundElsewhere = errors.New("someone else has bound the pod")
)

// Bind makes a member wait until all have passed PreBind. Then it has the
// profile's other bind plugins bind the pod.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	if c.binding {
		return fwk.NewStatus(fwk.Skip)
	}
	c.binding = true
	state.Write(cycleKey, c)
	if err := p.evictor.RecordBackfill(ctx, pod, c.backfillDeadline); err != nil {
		return fwk.AsStatus(fmt.Errorf("recording that the pod is backfill: %w", err))
	}
	if c.Task == coordinator.Pinned {
		if err := p.barrier(ctx, c); err != nil {
			return fwk.NewStatus(fwk.Unschedulable, err.Error())
		}
		return fwk.AsStatus(p.bindMember(ctx, state, pod, c))
	}

	if c.Task == coordinator.Surplus && c.cancelled.Err() != nil {
		return fwk.AsStatus(context.Cause(c.cancelled))
	}
	var status *fwk.Status
	p.aloneSlots.useIfFree(func() { status = p.framework.RunBindPlugins(ctx, state, pod, node) })
	if !status.IsSuccess() {
		if bound, _ := p.bindingOutcome(ctx, pod, node); bound {
			return nil
		}
	}
	return status
}

// barrier returns nil once the gang may be bound, or why it will not be.
func (p *Plugin) barrier(ctx context.Context, c *cycle) error {
	if last := p.coordinator.Prepared(c.Assignment); last {
		if err := p.confirmPlan(ctx, c); err != nil {
			p.coordinator.Abort(c.Assignment, err)
		}
		_ = p.coordinator.Enter(c.Assignment, attempt.Binding) // AwaitBinding reports an abort.
	}
	return c.Attempt.AwaitBinding(ctx)
}

// confirmPlan checks that the gang's objects and nodes are still those that it was
// planned for. Volumes and devices may have taken minutes.
func (p *Plugin) confirmPlan(ctx context.Context, c *cycle) error {
	ctx, cancel := c.untilCancelled(ctx)
	defer cancel()
	again := func(err error) bool { return apicall.Transient(err) && !errors.Is(err, sources.ErrOutdated) }
	for _, revision := range c.Attempt.Bases {
		err := apicall.Retry(ctx, apicall.Briefly, again, func() (err error) {
			p.bindSlots.use(func() { err = p.sources.Confirm(ctx, revision) })
			return err
		})
		if err != nil {
			return err
		}
	}
	if p.autoscaling != nil {
		p.autoscaling.AwaitGone(ctx, c.Gang)
	}
	return p.recheck(ctx, c.Attempt.Seats)
}

// bindMember retries while the pod keeps its room, since its siblings may be running, until the coordinator says to stop.
func (p *Plugin) bindMember(ctx context.Context, state fwk.CycleState, pod *v1.Pod, c *cycle) error {
	node := c.Assignment.Node()
	// hopeless is set when no further try on this node is of use.
	var tried, hopeless bool
	// A try that has begun is not cancelled when the retries are, or its outcome would be in doubt.
	retrying, cancel := withCancelFrom(ctx, c.Attempt.Retrying())
	defer cancel()
	err := apicall.Retry(retrying, p.config.Args.BindTimeout, func(error) bool { return !hopeless }, func() error {
		if tried {
			if err := p.recheck(ctx, []*coordinator.Assignment{c.Assignment}); err != nil {
				hopeless = true
				return err
			}
		}
		tried = true
		var status *fwk.Status
		p.bindSlots.use(func() { status = p.runBindPlugins(ctx, state, pod, c.Assignment, c.Attempt.Tally) })
		if status.IsSuccess() {
			return nil
		}
		p.coordinator.BindingFailed(c.Assignment, status.AsError())
		bound, err := p.bindingOutcome(ctx, pod, node)
		if bound || errors.Is(err, errPodGone) || errors.Is(err, errBoundElsewhere) {
			hopeless = true
			return err
		}
		return status.AsError()
	})
	switch {
	case errors.Is(err, errPodGone):
		p.coordinator.MemberLeaving(c.Assignment.Pod.Pod, false) // The watch may be yet to say so.
	case err != nil && !hopeless:
		p.coordinator.BindingAbandoned(c.Assignment)
	}
	return err
}

// bindingOutcome tells whether a binding has taken effect although it has failed,
// or why there is no use in trying it again. It asks until the API server answers:
// a watch may be behind, and room that is given back in doubt could be given twice.
func (p *Plugin) bindingOutcome(ctx context.Context, pod *v1.Pod, node string) (bound bool, err error) {
	var current *v1.Pod
	deadline := time.Now().Add(p.config.Args.BindTimeout)
	unanswered := func(err error) bool {
		// An API server that has just started forbids everything.
		return apicall.Transient(err) || apierrors.IsForbidden(err) && time.Now().Before(deadline)
	}
	err = apicall.Retry(ctx, apicall.Forever, unanswered, func() (err error) {
		p.bindSlots.use(func() {
			current, err = p.config.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		})
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		return false, errPodGone
	case err != nil:
		return false, err
	case current.UID == pod.UID && current.Spec.NodeName == node:
		return true, nil
	case current.UID != pod.UID || current.DeletionTimestamp != nil:
		return false, errPodGone
	case current.Spec.NodeName != "":
		return false, fmt.Errorf("%w to node %s", errBoundElsewhere, current.Spec.NodeName)
	}
	return false, nil
}

// PostBind records a member's binding. The last one starts the gang.
func (p *Plugin) PostBind(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	p.quiet.Busy()
	switch c := cycleOf(state); c.Task {
	case coordinator.Plain:
		p.owners.Placed(pod)
	case coordinator.Pinned:
		p.coordinator.Bound(c.Assignment)
	case coordinator.Surplus:
		p.coordinator.SurplusFinished(pod, node)
	}
}
