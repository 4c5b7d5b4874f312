package devices

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"
)

// ErrNotFound ends the Problem of a pod that names a DeviceClass or a ResourceClaimTemplate in vain.
var ErrNotFound = errors.New("does not exist")

// Demand is the devices that a pod asks for.
type Demand struct {
	// Problem, unless nil, keeps the pod off every node.
	Problem error
	// Incomplete is set if it has a claim of which nothing is known.
	Incomplete bool

	// pending are its claims that have no devices yet, and allocated the others.
	pending   []*claim
	allocated []*resourcev1.ResourceClaim
}

// claim is a ResourceClaim, or what one will be that is made from a template or for an extended resource.
type claim struct {
	*resourcev1.ResourceClaim
	requests []request
	// shared is set if other pods that are placed with this one use it too.
	shared bool
	// simple is set if it asks only for so many devices of each selection, and alternatives if it has a list of requests to choose from.
	simple, alternatives bool
	// resource, unless empty, is the extended resource that it stands for on nodes that do not count that.
	resource v1.ResourceName
}

type request struct {
	*Selection
	// count is the least that it takes from others. It is zero for an alternative, and for admin access.
	count int64
}

// MayAsk is a quick test. A pod that fails it has no Demand.
func MayAsk(pod *v1.Pod, scalars map[v1.ResourceName]int64) bool {
	return len(pod.Spec.ResourceClaims)+len(scalars) > 0
}

// Demand returns nil for a pod that asks for no device. isShared, unless nil, tells which claims the pod shares.
func (inv *Inventory) Demand(pod *v1.Pod, isShared func(claim string) bool) *Demand {
	d := &Demand{}
	for i := range pod.Spec.ResourceClaims {
		c := inv.claimOf(pod, &pod.Spec.ResourceClaims[i], d)
		switch {
		case c == nil:
		case c.Status.Allocation == nil:
			if c.UID != "" && inv.manager.ResourceClaims().GetPendingAllocation(c.UID) != nil {
				d.Problem = fmt.Errorf("ResourceClaim %s is being allocated", c.Name)
			}
			d.addPending(inv, c).shared = isShared != nil && isShared(c.Name)
		case !resourceclaim.CanBeReserved(c) && !resourceclaim.IsReservedForPod(pod, c, false):
			d.Problem = fmt.Errorf("ResourceClaim %s is in use by %d pods, which is the most that can share it", c.Name, len(c.Status.ReservedFor))
		default:
			d.allocated = append(d.allocated, c)
		}
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if class, amount := inv.classFor(name), requests[name]; class != nil && amount.Sign() > 0 {
			exactly := &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: amount.Value()}
			spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "request", Exactly: exactly}}}}
			d.addPending(inv, &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: string(name)}, Spec: spec}).resource = name
		}
	}
	if len(d.pending)+len(d.allocated) == 0 && d.Problem == nil && !d.Incomplete {
		return nil
	}
	return d
}

// NamedBy tells which claims a pod names itself, rather than getting them from a template. Other pods may name them too.
func NamedBy(pod *v1.Pod) func(claim string) bool {
	return func(claim string) bool {
		return slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return ptr.Deref(c.ResourceClaimName, "") == claim })
	}
}

// classFor returns the DeviceClass that backs an extended resource, or nil.
func (inv *Inventory) classFor(name v1.ResourceName) *resourcev1.DeviceClass {
	if !schedulerutil.IsDRAExtendedResourceName(name) {
		return nil
	}
	return inv.manager.DeviceClassResolver().GetDeviceClass(name)
}

// claimOf falls back on the template for a pod that is yet to be made, or whose claim has gone with it.
func (inv *Inventory) claimOf(pod *v1.Pod, asked *v1.PodResourceClaim, d *Demand) *resourcev1.ResourceClaim {
	name, _, err := resourceclaim.Name(pod, asked)
	if err == nil && name == nil {
		return nil // The controller has found that none is needed.
	}
	if err == nil {
		if c, err := inv.manager.ResourceClaims().Get(pod.Namespace, *name); err == nil {
			return c
		}
	}
	if asked.ResourceClaimTemplateName != nil && inv.Templates != nil {
		switch template, unread := inv.Templates(pod.Namespace, *asked.ResourceClaimTemplateName); {
		case template != nil:
			return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: template.Name}, Spec: template.Spec.Spec}
		case unread == nil && name == nil:
			d.Problem = fmt.Errorf("ResourceClaimTemplate %s %w", *asked.ResourceClaimTemplateName, ErrNotFound)
		}
	}
	d.Incomplete = true
	return nil
}

func (d *Demand) addPending(inv *Inventory, from *resourcev1.ResourceClaim) *claim {
	c := &claim{ResourceClaim: from, simple: len(from.Spec.Devices.Constraints) == 0}
	var total int64
	add := func(r resourcev1.ExactDeviceRequest, counts bool) {
		class, err := inv.manager.DeviceClasses().Get(r.DeviceClassName)
		if err != nil {
			d.Problem = fmt.Errorf("DeviceClass %s %w", r.DeviceClassName, ErrNotFound)
			return
		}
		added := request{Selection: newSelection(class, r.Selectors, r.Tolerations, r.AllocationMode)}
		if counts {
			added.count = max(r.Count, 1)
		}
		c.requests, total = append(c.requests, added), total+added.count
		c.simple = c.simple && counts && !added.all && r.Capacity == nil && total <= resourcev1.AllocationResultsMaxSize
	}
	for _, r := range from.Spec.Devices.Requests {
		if r.Exactly != nil {
			add(*r.Exactly, !ptr.Deref(r.Exactly.AdminAccess, false))
		}
		for _, option := range r.FirstAvailable {
			add(resourcev1.ExactDeviceRequest{DeviceClassName: option.DeviceClassName, Selectors: option.Selectors, Tolerations: option.Tolerations}, false)
			c.alternatives = true
		}
	}
	d.pending = append(d.pending, c)
	return c
}

// appliesOn reports whether the claim is allocated for a pod on a node, rather than left to a device plugin.
func (c *claim) appliesOn(node *v1.Node) bool {
	return c.resource == "" || node.Status.Allocatable.Name(c.resource, "").IsZero()
}

// Count is a number of devices that each pod of a Demand takes for itself.
type Count struct {
	*Selection
	Devices int64
	// Resource, unless empty, is the extended resource by which the pod asks for them.
	Resource v1.ResourceName
}

// Counts returns one for each selection that the pod names. A nil Demand has none.
func (d *Demand) Counts() (counts []Count) {
	if d == nil {
		return nil
	}
	for _, c := range d.pending {
		for _, r := range c.requests {
			known := slices.ContainsFunc(counts, func(n Count) bool { return n.Key == r.Key && n.Resource == c.resource })
			if r.count > 0 && !c.shared && !known {
				counts = append(counts, Count{r.Selection, d.within(r.Selection, func(other *claim) bool { return other.resource == c.resource }), c.resource})
			}
		}
	}
	return counts
}

// Claimed returns how many devices of a selection the pod takes through ResourceClaims of its own.
func (d *Demand) Claimed(s *Selection) int64 {
	if d == nil {
		return 0
	}
	return d.within(s, func(c *claim) bool { return c.resource == "" })
}

func (d *Demand) within(s *Selection, include func(*claim) bool) (devices int64) {
	for _, c := range d.pending {
		for _, r := range c.requests {
			if !c.shared && include(c) && r.within(s) {
				devices += r.count
			}
		}
	}
	return devices
}

// ByClass returns how many devices the pod's claims ask for. A class is there with zero if the number is open.
func (d *Demand) ByClass() map[string]int64 {
	classes := map[string]int64{}
	if d == nil {
		return classes
	}
	for _, c := range d.pending {
		for _, r := range c.requests {
			if c.resource != "" {
				continue
			}
			if classes[r.Class] += 0; !r.all && !c.shared {
				classes[r.Class] += r.count
			}
		}
	}
	return classes
}

// Requests returns a pod's requests, with the devices that it claims under the names of their classes. The Demand may be nil.
func Requests(pod *v1.Pod, d *Demand) v1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for class, count := range d.ByClass() {
		if count > 0 {
			requests[v1.ResourceName(class)] = *resource.NewQuantity(count, resource.DecimalSI)
		}
	}
	return requests
}

// HasAlternatives reports whether the pod would rather have some devices than others.
func (d *Demand) HasAlternatives() bool {
	return d != nil && slices.ContainsFunc(d.pending, func(c *claim) bool { return c.alternatives })
}

// hasFailedToBind reports whether a driver has said that it cannot attach one of an allocated claim's devices.
func hasFailedToBind(c *resourcev1.ResourceClaim) bool {
	return slices.ContainsFunc(c.Status.Allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool {
		return slices.ContainsFunc(c.Status.Devices, func(s resourcev1.AllocatedDeviceStatus) bool {
			failed := func(condition string) bool { return meta.IsStatusConditionTrue(s.Conditions, condition) }
			return s.Driver == r.Driver && s.Pool == r.Pool && s.Device == r.Device && slices.ContainsFunc(r.BindingFailureConditions, failed)
		})
	})
}
