package wiring

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/launch"
)

var errBinding = errors.New("the API server is unavailable")

// binding is the binding cycle of an assumed pod.
type binding struct {
	// pod has its node's name set.
	pod *v1.Pod
	// seat is set for a planned member.
	seat    *launch.Seat
	surplus bool
	// stop ends when a pod that is past Permit must give up its node.
	stop context.Context
	// promise, unless zero, is the end of a pod that is backfill.
	promise time.Time

	prepared bool
	// pastBarrier is set once a planned member may be bound.
	pastBarrier atomic.Bool
	// retryUntil is set when the first try to bind has failed.
	retryUntil time.Time
}

func (h *harness) startBinding(b *binding) {
	h.bindings = append(h.bindings, b)
	context.AfterFunc(b.stop, h.notify)
}

func (h *harness) endBinding(b *binding) {
	h.bindings = slices.DeleteFunc(h.bindings, func(other *binding) bool { return other == b })
}

// bindNext takes one assumed pod one stage further, and reports whether any could go on.
func (h *harness) bindNext() bool {
	for _, b := range h.bindings {
		switch fault := h.api.fault(b.pod.Name); {
		case h.queue.get(b.pod.UID).position == atPermit || fault == stalledPreBind:
		case !b.prepared:
			h.prepare(b)
			return true
		case b.seat != nil && !b.pastBarrier.Load():
		case fault != failingBinding:
			h.bind(b)
			return true
		case b.retryUntil.IsZero():
			h.retryBinding(b)
			return true
		}
	}
	return false
}

// prepare takes a pod through PreBind, and a planned member to the barrier.
func (h *harness) prepare(b *binding) {
	b.prepared = true
	h.must(h.evictor.RecordPromise(h.ctx, b.pod, b.promise))
	if b.seat == nil {
		return
	}
	b.seat.BeganPreBind = true
	if last := h.coordinator.Prepared(b.seat); last {
		h.recheck(b.seat)
		_ = h.coordinator.Enter(b.seat, launch.Binding) // An abort ends b.stop.
	}
	go func() { b.pastBarrier.Store(b.seat.Launch.AwaitBinding(h.ctx) == nil) }()
}

func (h *harness) bind(b *binding) {
	h.endBinding(b)
	h.api.update(b.pod.Name, func(pod *v1.Pod) { startOn(pod, b.pod.Spec.NodeName) })
	h.queue.remove(b.pod.UID)
	h.queue.move(b.pod.UID, gated)
	switch {
	case b.seat != nil:
		h.coordinator.Bound(b.seat)
	case b.surplus:
		h.coordinator.Arrive(b.pod, b.pod.Spec.NodeName)
	}
}

func (h *harness) retryBinding(b *binding) {
	if b.seat == nil {
		h.t.Fatalf("the binding of %s cannot fail: it is not a planned member", b.pod.Name)
	}
	b.seat.BindFailed(errBinding)
	h.writer.Changed(b.seat.Launch.Tally.Declaration.Gang)
	b.retryUntil = time.Now().Add(h.args.BindTimeout)
	time.AfterFunc(h.args.BindTimeout, h.notify)
}

// failNext ends one binding cycle that has failed, and reports whether there was one.
func (h *harness) failNext() bool {
	for _, b := range h.bindings {
		switch e := h.queue.get(b.pod.UID); {
		case e.failure != "":
			h.fail(b, e.failure)
		case e.position == pastPermit && b.stop.Err() != nil:
			h.fail(b, context.Cause(b.stop).Error())
		case !b.retryUntil.IsZero() && !time.Now().Before(b.retryUntil):
			h.coordinator.Keep(b.seat)
			h.fail(b, errBinding.Error())
		default:
			continue
		}
		return true
	}
	return false
}

func (h *harness) fail(b *binding, cause string) {
	h.endBinding(b)
	e := h.queue.get(b.pod.UID)
	if !e.deleted {
		h.freeRoom(b.pod)
	}
	if seat := h.coordinator.Seat(e.pod); seat != nil {
		seat.BeganPreBind = e.position == pastPermit
		h.park(e.pod)
		h.coordinator.Returned(seat, cause)
		return
	}
	if h.coordinator.Recalled(e.pod) {
		h.printf("%s is recalled: %s", e.pod.Name, cause)
	}
	h.queue.move(e.pod.UID, unschedulable)
	h.coordinator.Arrive(e.pod, "")
}
