package devices

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Leftovers returns the claims that a scheduler has made for the extended resources of pods which it then did not bind.
// The scheduler's plugin refuses such a pod every node until its claim is deleted.
func (inv *Inventory) Leftovers(pods []*v1.Pod) map[types.UID]*resourcev1.ResourceClaim {
	byOwner, leftovers := map[types.UID]*resourcev1.ResourceClaim{}, map[types.UID]*resourcev1.ResourceClaim{}
	for _, c := range inv.Claims() {
		if owner := metav1.GetControllerOfNoCopy(c); owner != nil && IsForExtendedResources(c) {
			byOwner[owner.UID] = c
		}
	}
	for _, pod := range pods {
		if c := byOwner[pod.UID]; c != nil {
			leftovers[pod.UID] = c
		}
	}
	return leftovers
}

// Claims returns all that the scheduler's cache has.
func (inv *Inventory) Claims() []*resourcev1.ResourceClaim {
	all, _ := inv.manager.ResourceClaims().List() // A lister does not fail.
	return all
}

// Claim returns nil if the scheduler's cache does not have it.
func (inv *Inventory) Claim(namespace, name string) *resourcev1.ResourceClaim {
	claim, _ := inv.manager.ResourceClaims().Get(namespace, name) // The only error is that it is not found.
	return claim
}

// Consumers returns those for whom a claim is reserved, or the pod for whose extended resources it has been made.
func Consumers(c *resourcev1.ResourceClaim) []resourcev1.ResourceClaimConsumerReference {
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil && IsForExtendedResources(c) {
		return []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: owner.Name, UID: owner.UID}}
	}
	return c.Status.ReservedFor
}

// IsKeptOnlyFor reports whether a scheduler has prepared a claim for some pods, and all of them are among the given ones.
func IsKeptOnlyFor(c *resourcev1.ResourceClaim, among func(pod types.UID) bool) bool {
	consumers := Consumers(c)
	return len(consumers) > 0 && (IsForExtendedResources(c) || slices.Contains(c.Finalizers, resourcev1.Finalizer)) &&
		!slices.ContainsFunc(consumers, func(r resourcev1.ResourceClaimConsumerReference) bool { return !among(r.UID) })
}

// IsForExtendedResources reports whether a scheduler has made a claim for a pod's extended resources.
func IsForExtendedResources(c *resourcev1.ResourceClaim) bool {
	return c.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true"
}
