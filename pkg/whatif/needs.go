package whatif

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// Claims names the volume and device claims of a pod, each with its kind.
func Claims(pod *v1.Pod) []string {
	var claims []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, "PersistentVolumeClaim "+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, "PersistentVolumeClaim "+ephemeral.VolumeClaimName(pod, volume))
		}
	}
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			claims = append(claims, "ResourceClaim "+*name)
		}
	}
	return claims
}

// Describe names a pod with its claims, which are what most often holds one up.
func Describe(pod *v1.Pod) string {
	if claims := Claims(pod); len(claims) > 0 {
		return fmt.Sprintf("pod %s (%s)", pod.Name, strings.Join(claims, ", "))
	}
	return "pod " + pod.Name
}

func requests(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// needs lists what a pod asks of a node, as in "cpu: 1, memory: 2Gi".
func needs(pod *v1.Pod) string {
	var parts []string
	asked := requests(pod)
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if quantity := asked[name]; !quantity.IsZero() {
			parts = append(parts, fmt.Sprintf("%s: %s", name, &quantity))
		}
	}
	if parts = append(parts, Claims(pod)...); len(parts) == 0 {
		return "a node"
	}
	return strings.Join(parts, ", ")
}
