// Package accelerator says which of a cluster's devices are accelerators, and counts those that pods have.
// A name is that of an extended resource, such as nvidia.com/gpu, or of a DeviceClass, such as gpu.nvidia.com.
package accelerator

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// wellKnown are in lower case. Each is a prefix, since vendors append the model or the partition.
var wellKnown = []string{
	"nvidia.com/gpu", "nvidia.com/mig-", "gpu.nvidia.com", "mig.nvidia.com",
	"amd.com/gpu", "gpu.amd.com",
	"gpu.intel.com/i915", "gpu.intel.com/xe", "habana.ai/gaudi", "gaudi.intel.com",
	"google.com/tpu", "cloud-tpus.google.com/", "tpu.google.com",
	"aws.amazon.com/neuron", "neuron.aws.com",
	"huawei.com/ascend", "cambricon.com/mlu", "graphcore.ai/ipu",
}

// intelClass is no prefix: the resources under it include shares of a GPU's memory and time.
const intelClass = "gpu.intel.com"

// The words, and parts of words, by which a name shows a NIC, an NVLink channel or a share of a device that is counted already.
var (
	otherWords = sets.New("nic", "nics", "net", "eni", "efa", "ib", "hca", "vf", "imex", "ip", "ipv4address", "privateipv4address")
	otherParts = []string{"rdma", "roce", "sriov", "infiniband", "mellanox", "mlnx", "hostdev", "network", "dranet", "nvlink", "compute-domain", "gpumem", "gpucores"}
)

// Set is the names that count as accelerators. Its zero value has the well-known ones.
type Set struct {
	configured sets.Set[string]
	// anyOther is set for a cluster that has none of the well-known ones.
	anyOther bool
}

// NewSet returns the configured names, whatever their case. Without any, it decides by the names that the cluster offers.
func NewSet(configured []string, offered iter.Seq[string]) Set {
	if len(configured) > 0 {
		s := Set{configured: sets.New[string]()}
		for _, name := range configured {
			s.configured.Insert(strings.ToLower(name))
		}
		return s
	}
	for name := range offered {
		if (Set{}).Has(name) {
			return Set{}
		}
	}
	return Set{anyOther: true}
}

// Has reports whether an extended resource or a DeviceClass is an accelerator.
func (s Set) Has(name string) bool {
	name = strings.ToLower(name)
	switch {
	case s.configured != nil:
		return s.configured.Has(name)
	case isOtherDevice(name):
		return false
	}
	return s.anyOther || name == intelClass || slices.ContainsFunc(wellKnown, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isOtherDevice(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("./-_", r) })
	return otherWords.HasAny(words...) || slices.ContainsFunc(otherParts, func(part string) bool { return strings.Contains(name, part) })
}

// Devices yields the extended resources in a list, with their amounts. A resource that stands for a DeviceClass has the class's name.
func Devices(resources v1.ResourceList) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for resource, amount := range resources {
			if name, isDevice := deviceName(resource); isDevice && amount.Sign() > 0 && !yield(name, amount.Value()) {
				return
			}
		}
	}
}

// IsExtended reports whether a resource is one that Kubernetes itself does not define.
func IsExtended(resource v1.ResourceName) bool {
	_, isDevice := deviceName(resource)
	return isDevice
}

func deviceName(resource v1.ResourceName) (name string, isDevice bool) {
	name, isClass := strings.CutPrefix(string(resource), resourcev1.ResourceDeviceClassPrefix)
	return name, isClass || strings.Contains(name, "/") && !strings.Contains(name, v1.ResourceDefaultNamespacePrefix)
}

// Offered yields the names of a cluster's DeviceClasses and extended resources, for NewSet.
func Offered(classes []*resourcev1.DeviceClass, nodes []*v1.Node) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, class := range classes {
			if !yield(class.Name) {
				return
			}
		}
		for _, node := range nodes {
			for name := range Devices(node.Status.Allocatable) {
				if !yield(name) {
					return
				}
			}
		}
	}
}

// Amounts are numbers of devices, by name.
type Amounts map[string]int64

// String lists the amounts, as in "56 nvidia.com/gpu".
func (a Amounts) String() string {
	if len(a) == 0 {
		return "no accelerators"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		parts = append(parts, fmt.Sprintf("%d %s", a[name], name))
	}
	return strings.Join(parts, " and ")
}

// Claims finds a ResourceClaim, or returns nil.
type Claims func(namespace, name string) *resourcev1.ResourceClaim

// Count adds up the accelerators that pods request, and those that are allocated to their claims. A claim that they share counts once.
func (s Set) Count(pods []*v1.Pod, find Claims) Amounts {
	amounts, seen := Amounts{}, sets.New[*resourcev1.ResourceClaim]()
	for _, pod := range pods {
		for name, amount := range Devices(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
			amounts[name] += amount
		}
		seen.Insert(slices.Collect(claimsOf(pod, find))...)
	}
	for claim := range seen {
		amounts.addAllocated(claim)
	}
	maps.DeleteFunc(amounts, func(name string, _ int64) bool { return !s.Has(name) })
	return amounts
}

// Wanted is like Count for one pod, and takes a claim that is not allocated to get what it asks for.
func (s Set) Wanted(pod *v1.Pod, find Claims) Amounts {
	amounts := s.Count([]*v1.Pod{pod}, find)
	for claim := range claimsOf(pod, find) {
		for _, request := range claim.Spec.Devices.Requests {
			if exact := request.Exactly; claim.Status.Allocation == nil && exact != nil && s.Has(exact.DeviceClassName) {
				amounts[exact.DeviceClassName] += max(exact.Count, 1)
			}
		}
	}
	return amounts
}

// claimsOf yields those of a pod's claims that exist.
func claimsOf(pod *v1.Pod, find Claims) iter.Seq[*resourcev1.ResourceClaim] {
	return func(yield func(*resourcev1.ResourceClaim) bool) {
		for i := range pod.Spec.ResourceClaims {
			if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
				if claim := find(pod.Namespace, *name); claim != nil && !yield(claim) {
					return
				}
			}
		}
	}
}

// classesOf returns the DeviceClass of each request that takes devices, by the name that an allocation gives it.
func classesOf(claim *resourcev1.ResourceClaim) map[string]string {
	classes := map[string]string{}
	for _, request := range claim.Spec.Devices.Requests {
		// Admin access leaves a device free for others.
		if exact := request.Exactly; exact != nil && (exact.AdminAccess == nil || !*exact.AdminAccess) {
			classes[request.Name] = exact.DeviceClassName
		}
		for _, option := range request.FirstAvailable {
			classes[request.Name+"/"+option.Name] = option.DeviceClassName
		}
	}
	return classes
}

func (a Amounts) addAllocated(claim *resourcev1.ResourceClaim) {
	if claim.Status.Allocation == nil {
		return
	}
	classes := classesOf(claim)
	for _, device := range claim.Status.Allocation.Devices.Results {
		if class := classes[device.Request]; class != "" {
			a[class]++
		}
	}
}

// Asked is the accelerators that a pod wants.
type Asked struct {
	// Resources are extended resources, and Claims is set if any of its claims asks for a class of them.
	Resources []v1.ResourceName
	Claims    bool
}

// Any reports whether the pod wants any.
func (a Asked) Any() bool { return len(a.Resources) > 0 || a.Claims }

// AskedBy returns what a pod with some requests wants, whether its claims are allocated or not.
func (s Set) AskedBy(pod *v1.Pod, requests map[v1.ResourceName]int64, find Claims) (asked Asked) {
	for resource, amount := range requests {
		if name, isDevice := deviceName(resource); isDevice && amount > 0 && s.Has(name) {
			asked.Resources = append(asked.Resources, resource)
		}
	}
	for claim := range claimsOf(pod, find) {
		for _, class := range classesOf(claim) {
			asked.Claims = asked.Claims || s.Has(class)
		}
	}
	return asked
}
