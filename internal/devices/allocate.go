package devices

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// allocatorTimeout is the default of the scheduler's plugin for one node.
const allocatorTimeout = 10 * time.Second

// allocation is what one pod has got on a node.
type allocation struct {
	demand *Demand
	node   *node
	// results has the devices of the claims that it has allocated, and shared those of them that other pods may use too.
	results []resourcev1.DeviceRequestAllocationResult
	shared  []*sharedAllocation
}

type sharedAllocation struct {
	*claim
	nodes *v1.NodeSelector
}

func refusal(code fwk.Code, reasons ...string) *fwk.Status {
	return fwk.NewStatus(code, reasons...).WithPlugin(names.DynamicResources)
}

var outOfReach = refusal(fwk.UnschedulableAndUnresolvable, "node(s) cannot use the devices that a ResourceClaim has")

// Bound refuses a node for a pod if counting proves that it does not fit. It never runs the allocator.
func (v *View) Bound(d *Demand, on *v1.Node) *fwk.Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.bound(d, v.node(on))
}

func (v *View) bound(d *Demand, n *node) *fwk.Status {
	if status := n.closed(); status != nil {
		return status
	}
	for _, c := range d.allocated {
		if !isWithin(n.Node, c.Status.Allocation.NodeSelector) || hasFailedToBind(c) {
			return outOfReach
		}
	}
	var reasons []string
	code := fwk.Unschedulable
	for _, c := range d.pending {
		if shared := v.onTrial[c.UID]; shared != nil && !isWithin(n.Node, shared.nodes) {
			return outOfReach
		} else if shared != nil || !c.appliesOn(n.Node) {
			continue
		}
		for _, r := range c.requests {
			wanted := max(r.count, d.within(r.Selection, func(c *claim) bool { return c.appliesOn(n.Node) }))
			if u := v.usage(r.Selection, n); r.count > 0 && u.Free() < wanted {
				if reason := c.lacking(r); !slices.Contains(reasons, reason) {
					reasons = append(reasons, reason)
				}
				if u.Total < wanted {
					code = fwk.UnschedulableAndUnresolvable
				}
			}
		}
	}
	if reasons == nil {
		return nil
	}
	return refusal(code, reasons...)
}

// lacking has the words that kube-scheduler gives a pod without a gang, too, so that one search finds both.
func (c *claim) lacking(r request) string {
	if c.resource != "" {
		return "Insufficient " + c.nameOf(r)
	}
	return "Insufficient " + c.nameOf(r) + " (cannot allocate all claims)"
}

// nameOf returns the word by which the pod's user has asked for the devices.
func (c *claim) nameOf(r request) string {
	if c.resource != "" {
		return string(c.resource)
	}
	return r.Class
}

func isWithin(node *v1.Node, selector *v1.NodeSelector) bool {
	if selector == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(node) // The allocator has made it.
	return matches
}

// Check refuses a node on which a pod would not get its devices, or would take those that are held there.
func (v *View) Check(d *Demand, on *v1.Node) *fwk.Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.check(d, v.node(on))
}

func (v *View) check(d *Demand, n *node) *fwk.Status {
	if c := v.checked; c != nil && c.demand == d && c.node == n {
		return nil
	}
	if status := v.bound(d, n); status != nil {
		return status
	}
	a, status := v.allocate(d, n)
	if status == nil {
		status = v.spareHeld(a)
	}
	if v.checked = nil; status == nil {
		v.checked = a
	}
	return status
}

// Place gives a pod its devices on trial, unless Check refuses the node.
func (v *View) Place(d *Demand, on *v1.Node) *fwk.Status {
	v.mu.Lock()
	defer v.mu.Unlock()
	if status := v.check(d, v.node(on)); status != nil {
		return status
	}
	v.push(v.checked)
	return nil
}

// Undo takes back the latest placement.
func (v *View) Undo() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pop()
}

func (v *View) push(a *allocation) {
	v.trials = append(v.trials, a)
	v.mark(a.results, true)
	for _, s := range a.shared {
		v.onTrial[s.UID] = s
	}
}

func (v *View) pop() {
	a := v.trials[len(v.trials)-1]
	v.trials = v.trials[:len(v.trials)-1]
	v.mark(a.results, false)
	for _, s := range a.shared {
		delete(v.onTrial, s.UID)
	}
}

// SetExact has the allocator decide from now on, even where counting would do, or ends that.
func (v *View) SetExact(exact bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.exact, v.checked = exact, nil
}

// allocate changes nothing.
func (v *View) allocate(d *Demand, n *node) (*allocation, *fwk.Status) {
	a := &allocation{demand: d, node: n}
	claims := slices.DeleteFunc(slices.Clone(d.pending), func(c *claim) bool { return v.onTrial[c.UID] != nil || !c.appliesOn(n.Node) })
	if len(claims) == 0 || !v.exact && v.firstFit(a, claims) {
		return a, nil
	}
	results, err := v.runAllocator(n, claims)
	switch {
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return nil, refusal(fwk.Unschedulable, err.Error())
	case err != nil:
		return nil, refusal(fwk.UnschedulableAndUnresolvable, "node(s) failed to allocate: "+withoutClaimName(err, claims))
	case len(results) == 0:
		return nil, refusal(fwk.Unschedulable, "node(s) had no free devices of "+classesOf(claims)+" that suit the claims")
	}
	a.results = nil
	for i, c := range claims {
		if a.results = append(a.results, results[i].Devices.Results...); c.shared {
			a.shared = append(a.shared, &sharedAllocation{c, results[i].NodeSelector})
		}
	}
	return a, nil
}

// withoutClaimName keeps a message the same whichever member was tried.
func withoutClaimName(err error, claims []*claim) string {
	text := err.Error()
	for _, c := range claims {
		text = strings.ReplaceAll(text, "claim "+c.Namespace+"/"+c.Name, "the claim")
	}
	return text
}

func classesOf(claims []*claim) string {
	var classes []string
	for _, c := range claims {
		for _, r := range c.requests {
			classes = append(classes, c.nameOf(r))
		}
	}
	slices.Sort(classes)
	return strings.Join(slices.Compact(classes), " and ")
}

// firstFit gives each request the first free devices. If that works, it is what the allocator would choose.
func (v *View) firstFit(a *allocation, claims []*claim) bool {
	if !a.node.simple || slices.ContainsFunc(claims, func(c *claim) bool { return !c.simple || c.shared }) {
		return false
	}
	var taken []structured.DeviceID
	for _, c := range claims {
		for _, r := range c.requests {
			devices, wanted := v.selected(a.node, r.Selection), len(taken)+int(r.count)
			for _, id := range devices.ids {
				if len(taken) < wanted && !v.state.AllocatedDevices.Has(id) && !slices.Contains(taken, id) {
					taken = append(taken, id)
				}
			}
			if len(taken) < wanted || devices.uncountable {
				return false
			}
		}
	}
	for _, id := range taken {
		a.results = append(a.results, resultFor(id))
	}
	return true
}

func resultFor(id structured.DeviceID) resourcev1.DeviceRequestAllocationResult {
	return resourcev1.DeviceRequestAllocationResult{Driver: id.Driver.String(), Pool: id.Pool.String(), Device: id.Device.String()}
}

// runAllocator shows the allocator only the pools that the node reaches, so that its cost does not grow with the cluster.
func (v *View) runAllocator(n *node, claims []*claim) ([]resourcev1.AllocationResult, error) {
	v.allocatorCalls++
	var reached []*resourcev1.ResourceSlice
	for i, s := range n.slices {
		if i == 0 || s.pool != n.slices[i-1].pool {
			reached = append(reached, s.pool.slices...)
		}
	}
	inv := v.inventory
	ctx, cancel := context.WithTimeout(v.ctx, allocatorTimeout)
	defer cancel()
	allocator, err := structured.NewAllocator(ctx, inv.features, *v.state, inv.manager.DeviceClasses(), reached, inv.cel)
	if err != nil {
		return nil, err
	}
	asked := make([]*resourcev1.ResourceClaim, len(claims))
	for i, c := range claims {
		asked[i] = c.ResourceClaim
	}
	return allocator.Allocate(ctx, n.Node, asked)
}

// Preference is higher on a node where a pod would get the alternatives that it lists earlier. It is zero if the pod does not fit.
func (v *View) Preference(d *Demand, on *v1.Node) (score int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.check(d, v.node(on)) != nil {
		return 0
	}
	for _, c := range d.pending {
		for _, r := range c.Spec.Devices.Requests {
			for i, option := range r.FirstAvailable {
				if slices.ContainsFunc(v.checked.results, func(got resourcev1.DeviceRequestAllocationResult) bool { return got.Request == r.Name+"/"+option.Name }) {
					score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - i)
				}
			}
		}
	}
	return score
}
