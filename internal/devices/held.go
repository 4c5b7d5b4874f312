package devices

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
)

// A hold names no device, since the allocator chooses only when the pod comes. So another pod may take devices
// if the held pods can still get theirs afterwards. A held pod that waits for devices to come free keeps all
// that is left of their pools.

// held is the demand of a pod for which room is held.
type held struct {
	*Demand
	// refusal is what those are told whom it keeps out.
	refusal *fwk.Status
}

// Hold keeps devices on a node for a pod that is not there yet.
func (v *View) Hold(d *Demand, on *v1.Node, refusal *fwk.Status) {
	v.mu.Lock()
	defer v.mu.Unlock()
	n := v.node(on)
	if len(n.held) == 0 {
		v.withHolds = append(v.withHolds, n)
	}
	n.held, v.checked = append(n.held, held{d, refusal}), nil
}

// ForgetHolds ends all of them.
func (v *View) ForgetHolds() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, n := range v.withHolds {
		n.held = nil
	}
	v.withHolds, v.checked = nil, nil
}

// Spares reports whether a pod would leave some held pods on a node their devices. It is for a pod that is scheduled
// by itself, whose own devices are left to the scheduler's plugin. It returns the index of a held pod that it would not spare.
func (v *View) Spares(d *Demand, on *v1.Node, heldPods []*Demand) (wronged int, spares bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	n := v.node(on)
	a, status := v.allocate(d, n)
	if status != nil {
		return 0, true
	}
	defer v.popTo(len(v.trials))
	v.push(a)
	wronged = slices.IndexFunc(heldPods, func(h *Demand) bool { return h != nil && !v.placeHeld(h, n, a) })
	return wronged, wronged < 0
}

// spareHeld refuses an allocation that takes what is held.
func (v *View) spareHeld(a *allocation) *fwk.Status {
	nodes := []*node{a.node}
	if len(v.catalog.shared) > 0 && slices.ContainsFunc(a.results, a.node.isRemote) {
		nodes = v.withHolds
	} else if len(a.node.held) == 0 {
		return nil
	}
	defer v.popTo(len(v.trials))
	v.push(a)
	for _, n := range nodes {
		for _, h := range n.held {
			if !v.placeHeld(h.Demand, n, a) {
				return h.refusal
			}
		}
	}
	return nil
}

func (v *View) popTo(trials int) {
	for len(v.trials) > trials {
		v.pop()
	}
}

// isRemote reports whether a device is in a pool that other nodes may reach too.
func (n *node) isRemote(r resourcev1.DeviceRequestAllocationResult) bool {
	return slices.ContainsFunc(n.slices, func(s pooledSlice) bool {
		return s.Spec.NodeName == nil && s.Spec.Driver == r.Driver && s.Spec.Pool.Name == r.Pool
	})
}

// placeHeld gives a held pod its devices on trial if it can. It returns false if it cannot, and another pod's allocation is in its way.
func (v *View) placeHeld(d *Demand, n *node, other *allocation) bool {
	if a, status := v.allocate(d, n); status == nil {
		v.push(a)
		return true
	}
	isTakenFrom := func(id structured.DeviceID) bool {
		return slices.ContainsFunc(other.results, func(r resourcev1.DeviceRequestAllocationResult) bool {
			// A partition of a device is of another class, but in the same pool.
			return (r.AdminAccess == nil || !*r.AdminAccess) && r.Driver == id.Driver.String() && r.Pool == id.Pool.String()
		})
	}
	return !slices.ContainsFunc(d.pending, func(c *claim) bool {
		return c.appliesOn(n.Node) && slices.ContainsFunc(c.requests, func(r request) bool { return slices.ContainsFunc(v.selected(n, r.Selection).ids, isTakenFrom) })
	})
}
