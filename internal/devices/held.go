package devices

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
)

// A hold names no device, since the allocator chooses only when the pod comes. So another pod may take devices
// if the held pods can still get theirs afterwards. A held pod that waits for devices to come free keeps all
// that is left of their pools.

// Held is a pod for which room is held on a node.
type Held struct {
	Pod    types.UID
	Demand *Demand
	// Exclusive keeps all of the node's devices, for a pod that might need any.
	Exclusive bool
	// Refusal is what those are told whom it keeps out.
	Refusal *fwk.Status
}

// Hold keeps devices on a node for a pod that is not there yet, unless it does so already.
func (v *View) Hold(h Held, on *v1.Node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	n := v.node(on)
	if slices.ContainsFunc(n.held, func(other Held) bool { return other.Pod == h.Pod }) {
		return
	}
	if len(n.held) == 0 {
		v.withHolds = append(v.withHolds, n)
	}
	n.held, v.checked = append(n.held, h), nil
}

// closed returns the refusal of an exclusive hold, or nil.
func (n *node) closed() *fwk.Status {
	if i := slices.IndexFunc(n.held, func(h Held) bool { return h.Exclusive }); i >= 0 {
		return n.held[i].Refusal
	}
	return nil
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

// CheckHolds refuses a node on which a pod would take devices that are held. It is for a pod that
// is scheduled by itself: whether that gets its devices at all is left to the scheduler's plugin.
func (v *View) CheckHolds(d *Demand, on *v1.Node) *fwk.Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	n := v.node(on)
	if status := n.closed(); status != nil || len(n.held) == 0 && (len(v.withHolds) == 0 || !v.HasSharedPools()) {
		return status
	}
	if a, status := v.allocate(d, n); status == nil {
		return v.spareHeld(a)
	}
	return nil
}

// HasSharedPools reports whether any devices can be reached from several nodes.
func (v *View) HasSharedPools() bool { return len(v.catalog.shared) > 0 }

// spareHeld refuses an allocation that takes what is held.
func (v *View) spareHeld(a *allocation) *fwk.Status {
	nodes := []*node{a.node}
	if v.HasSharedPools() && slices.ContainsFunc(a.usedBeside(&Demand{}), a.node.isRemote) {
		nodes = v.withHolds
	} else if len(a.node.held) == 0 {
		return nil
	}
	defer v.popTo(len(v.trials))
	v.push(a)
	for _, n := range nodes {
		for _, h := range n.held {
			if !v.placeHeld(h.Demand, n, a) {
				return h.Refusal
			}
		}
	}
	return nil
}

// usedBeside returns the devices that a pod would use, but for those that it shares with another pod. They include
// those of its claims that are allocated already, which would stay so if it joined their users.
func (a *allocation) usedBeside(other *Demand) []resourcev1.DeviceRequestAllocationResult {
	used := slices.Clip(a.results)
	for _, c := range a.demand.allocated {
		if !slices.ContainsFunc(other.allocated, func(theirs *resourcev1.ResourceClaim) bool { return theirs.UID == c.UID }) {
			used = append(used, c.Status.Allocation.Devices.Results...)
		}
	}
	return used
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
	used := other.usedBeside(d)
	isTakenFrom := func(id structured.DeviceID) bool {
		return slices.ContainsFunc(used, func(r resourcev1.DeviceRequestAllocationResult) bool {
			// A partition of a device is of another class, but in the same pool.
			return (r.AdminAccess == nil || !*r.AdminAccess) && r.Driver == id.Driver.String() && r.Pool == id.Pool.String()
		})
	}
	return !slices.ContainsFunc(d.pending, func(c *claim) bool {
		return c.appliesOn(n.Node) && slices.ContainsFunc(c.requests, func(r request) bool { return slices.ContainsFunc(v.selected(n, r.Selection).ids, isTakenFrom) })
	})
}
