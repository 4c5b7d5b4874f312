package promise

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Device is the name under which the checker counts DRA devices. A DeviceClass may back an extended resource of this name.
const Device v1.ResourceName = "example.com/device"

// MarkDevices tells the checker how many devices a node publishes, or a pod claims.
func MarkDevices(meta *metav1.ObjectMeta, count int) {
	metav1.SetMetaDataAnnotation(meta, string(Device), strconv.Itoa(count))
}

func markedDevices(meta metav1.ObjectMeta) int64 {
	count, _ := strconv.ParseInt(meta.Annotations[string(Device)], 10, 64) // Without a mark there are none.
	return count
}

func changeClaim(r *record, claim *resourcev1.ResourceClaim, gone bool) {
	known := r.claims[claim.UID] != nil
	delete(r.claims, claim.UID)
	if gone || claim.Status.Allocation == nil {
		return
	}
	for _, other := range r.claims {
		for _, device := range exclusiveDevices(claim) {
			if slices.Contains(exclusiveDevices(other), device) {
				r.violate("devices: %s is given to both %s and %s", device, other.Name, claim.Name)
			}
		}
	}
	if r.claims[claim.UID] = claim; !known {
		r.figures.Allocations++
	}
}

func replaceClaims(r *record, claims []*resourcev1.ResourceClaim) {
	before := r.figures.Allocations
	clear(r.claims)
	for _, claim := range claims {
		changeClaim(r, claim, false)
	}
	r.figures.Allocations = before
}

func exclusiveDevices(claim *resourcev1.ResourceClaim) (devices []string) {
	for _, r := range claim.Status.Allocation.Devices.Results {
		if r.ShareID == nil && (r.AdminAccess == nil || !*r.AdminAccess) {
			devices = append(devices, r.Driver+"/"+r.Pool+"/"+r.Device)
		}
	}
	return devices
}

// deviceProblems lists the claims that keep devices for no pod on a node, and the pods that run without theirs.
func (r *record) deviceProblems() (problems []string) {
	served := map[*v1.Pod]bool{}
	for _, claim := range r.claims {
		used := false
		for _, consumer := range claim.Status.ReservedFor {
			if pod := r.pods[consumer.UID]; pod != nil && takesRoom(pod) {
				used, served[pod] = true, true
			}
		}
		if !used {
			problems = append(problems, fmt.Sprintf("claim %s keeps devices that no pod on a node uses", claim.Name))
		}
	}
	for _, pod := range r.pods {
		if takesRoom(pod) && requestsOf(pod)[Device] > 0 && !served[pod] {
			problems = append(problems, fmt.Sprintf("pod %s is bound without its devices", pod.Name))
		}
	}
	return problems
}
