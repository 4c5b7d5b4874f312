// Package claims knows what a gang's volume and device claims mean for its
// plan. The scheduler accounts for them outside its view of the nodes.
package claims

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// The kinds of claim.
const (
	volumeKind = "PersistentVolumeClaim"
	deviceKind = "ResourceClaim"
)

// Claim names a PersistentVolumeClaim or a ResourceClaim in the namespace of its pod.
type Claim struct{ Kind, Name string }

func (c Claim) String() string { return c.Kind + " " + c.Name }

// Of returns the claims of a pod.
func Of(pod *v1.Pod) []Claim {
	var claims []Claim
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, Claim{volumeKind, volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil:
			claims = append(claims, Claim{volumeKind, ephemeral.VolumeClaimName(pod, volume)})
		}
	}
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			claims = append(claims, Claim{deviceKind, *name})
		}
	}
	return claims
}

// Devices returns the names of a pod's ResourceClaims.
func Devices(pod *v1.Pod) []string {
	var names []string
	for _, claim := range Of(pod) {
		if claim.Kind == deviceKind {
			names = append(names, claim.Name)
		}
	}
	return names
}

// Any reports whether a pod has a claim.
func Any(pod *v1.Pod) bool { return len(Of(pod)) > 0 }

// Names lists the claims of a pod, each with its kind.
func Names(pod *v1.Pod) []string {
	var names []string
	for _, claim := range Of(pod) {
		names = append(names, claim.String())
	}
	return names
}

// Describe names a pod with its claims, which are what most often holds one up.
func Describe(pod *v1.Pod) string {
	if names := Names(pod); len(names) > 0 {
		return fmt.Sprintf("pod %s (%s)", pod.Name, strings.Join(names, ", "))
	}
	return "pod " + pod.Name
}
