package devices

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// Users says which pods keep the devices of a View allocated, so that it can free those of pods that would leave.
type Users struct {
	view  *View
	byPod map[types.UID][]*use
	// releasing have lost their last pod, and wait for the claim controller.
	releasing []*use
	freed     sets.Set[*use]
}

// use is allocated devices, which come free once all of some pods have gone.
type use struct {
	results []resourcev1.DeviceRequestAllocationResult
	pods    []types.UID
	// kept is set if they would stay allocated even then.
	kept bool
}

// Users reads the claims. The nodes have the pods that are bound or assumed, and the lister all that have not finished.
// The claims of the pending pods are never freed, since those need them.
func (v *View) Users(nodes []fwk.NodeInfo, lister corelisters.PodLister, pending []*v1.Pod) *Users {
	u := &Users{view: v, byPod: map[types.UID][]*use{}, freed: sets.New[*use]()}
	tracker, claims := v.inventory.manager.ResourceClaims(), v.inventory.Claims()
	byName, withClaim := make(map[types.NamespacedName]*use, len(claims)), sets.New[types.UID]()
	for _, c := range claims {
		found := useOf(c, tracker, lister)
		if found == nil {
			continue
		}
		if byName[types.NamespacedName{Namespace: c.Namespace, Name: c.Name}] = found; IsForExtendedResources(c) {
			withClaim.Insert(found.pods...)
		}
	}
	for _, pod := range pending {
		for _, found := range usesOf(pod, byName) {
			found.kept = true
		}
	}
	all := make([]*use, 0, len(byName))
	for _, found := range byName {
		all = append(all, found)
	}
	var starting []*use
	claimed := sync.OnceValue(func() sets.Set[structured.DeviceID] { return devicesOf(all) })
	for _, node := range nodes {
		for _, info := range node.GetPods() {
			// A pod that is only assumed has not been written into its claims yet.
			for _, found := range usesOf(info.GetPod(), byName) {
				if !slices.Contains(found.pods, info.GetPod().UID) {
					found.pods = append(found.pods, info.GetPod().UID)
				}
			}
		}
		if found := v.unwritten(node, withClaim, claimed); found != nil {
			starting = append(starting, found)
		}
	}
	u.index(append(all, starting...))
	return u
}

func (u *Users) index(uses []*use) {
	for _, found := range uses {
		switch {
		case found.kept || !u.view.hasAllocated(found.results):
		case len(found.pods) == 0:
			u.releasing = append(u.releasing, found)
		default:
			for _, pod := range found.pods {
				u.byPod[pod] = append(u.byPod[pod], found)
			}
		}
	}
}

// hasAllocated is false for a claim that has got its devices since the View was made.
func (v *View) hasAllocated(results []resourcev1.DeviceRequestAllocationResult) bool {
	return !slices.ContainsFunc(results, func(r resourcev1.DeviceRequestAllocationResult) bool {
		id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
		return !ptr.Deref(r.AdminAccess, false) && !v.state.AllocatedDevices.Has(id) && !v.state.AllocatedSharedDeviceIDs.Has(structured.MakeSharedDeviceID(id, r.ShareID))
	})
}

// useOf returns nil for a claim without devices.
func useOf(c *resourcev1.ResourceClaim, tracker fwk.ResourceClaimTracker, lister corelisters.PodLister) *use {
	if c.Status.Allocation == nil {
		if pending := tracker.GetPendingAllocation(c.UID); pending != nil {
			return &use{results: pending.Devices.Results}
		}
		return nil
	}
	// The controller deallocates a claim only if a scheduler has allocated it, and only as its last pod goes.
	found := &use{results: c.Status.Allocation.Devices.Results, kept: !slices.Contains(c.Finalizers, resourcev1.Finalizer) || len(c.Status.ReservedFor) == 0}
	for _, consumer := range c.Status.ReservedFor {
		if consumer.APIGroup != "" || consumer.Resource != "pods" {
			found.kept = true
		} else if pod, err := lister.Pods(c.Namespace).Get(consumer.Name); err == nil && pod.UID == consumer.UID {
			found.pods = append(found.pods, pod.UID)
		}
	}
	return found
}

func usesOf(pod *v1.Pod, byName map[types.NamespacedName]*use) (uses []*use) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			if found := byName[types.NamespacedName{Namespace: pod.Namespace, Name: *name}]; found != nil {
				uses = append(uses, found)
			}
		}
	}
	return uses
}

// unwritten returns the devices of a node that are being allocated for extended resources, or nil. Their
// claims do not exist yet, so it is not known which of the node's pods gets which.
func (v *View) unwritten(node fwk.NodeInfo, withClaim sets.Set[types.UID], claimed func() sets.Set[structured.DeviceID]) *use {
	found := &use{}
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if pod.Status.ExtendedResourceClaimStatus != nil || withClaim.Has(pod.UID) {
			continue
		}
		for name := range info.CalculateResource().Resource.GetScalarResources() {
			if node.GetAllocatable().GetScalarResources()[name] == 0 && v.inventory.classFor(name) != nil && !slices.Contains(found.pods, pod.UID) {
				found.pods = append(found.pods, pod.UID)
			}
		}
	}
	if len(found.pods) == 0 {
		return nil
	}
	for _, s := range v.catalog.local[node.Node().Name] {
		for _, id := range s.ids {
			if v.state.AllocatedDevices.Has(id) && !claimed().Has(id) {
				found.results = append(found.results, resultFor(id))
			}
		}
	}
	return found
}

func devicesOf(uses []*use) sets.Set[structured.DeviceID] {
	ids := sets.New[structured.DeviceID]()
	for _, found := range uses {
		for _, r := range found.results {
			if !ptr.Deref(r.AdminAccess, false) {
				ids.Insert(structured.MakeDeviceID(r.Driver, r.Pool, r.Device))
			}
		}
	}
	return ids
}

func (found *use) has(id structured.DeviceID) bool {
	return slices.ContainsFunc(found.results, func(r resourcev1.DeviceRequestAllocationResult) bool {
		return r.Device == id.Device.String() && r.Pool == id.Pool.String() && r.Driver == id.Driver.String() && !ptr.Deref(r.AdminAccess, false)
	})
}

// Releasing reports whether any devices have lost their last pod, and are still allocated.
func (u *Users) Releasing() bool { return len(u.releasing) > 0 }

// LeaveOut frees the devices that only some pods keep, and those that are being released. It takes back what an earlier call has freed.
func (u *Users) LeaveOut(gone sets.Set[types.UID]) {
	freed := sets.New(u.releasing...)
	for pod := range gone {
		for _, found := range u.byPod[pod] {
			if gone.HasAll(found.pods...) {
				freed.Insert(found)
			}
		}
	}
	u.view.mu.Lock()
	defer u.view.mu.Unlock()
	for found := range u.freed.Difference(freed) {
		u.view.mark(found.results, true)
	}
	for found := range freed.Difference(u.freed) {
		u.view.mark(found.results, false)
	}
	u.freed = freed
}

// Frees returns the most devices of a selection that a pod's end can free on its node. Other pods may have to go too.
func (u *Users) Frees(pod types.UID, s *Selection, on *v1.Node) (devices int64) {
	if len(u.byPod[pod]) == 0 {
		return 0
	}
	u.view.mu.Lock()
	defer u.view.mu.Unlock()
	for _, id := range u.view.selected(u.view.node(on), s).ids {
		if slices.ContainsFunc(u.byPod[pod], func(found *use) bool { return found.has(id) }) {
			devices++
		}
	}
	if s.all {
		return min(devices, 1)
	}
	return devices
}
