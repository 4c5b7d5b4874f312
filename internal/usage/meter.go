// Package usage measures what pods take and nodes offer, DRA devices included, for the order of the queue and the estimates of starts.
package usage

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
)

// acceleratorsTTL is for how long the cluster is taken to have the same kinds of accelerators.
const acceleratorsTTL = 10 * time.Second

// Meter is safe for concurrent use. It counts the devices of a class that backs an extended resource under that resource's name.
type Meter struct {
	Args    *config.MusterArgs
	Devices *devices.Inventory
	Nodes   corelisters.NodeLister
	// Namespaces is needed only for weights.
	Namespaces corelisters.NamespaceLister

	mu           sync.Mutex
	accelerators accelerator.Set
	asOf         time.Time
}

func (m *Meter) amountsOf(resources v1.ResourceList, byClass map[string]int64) order.Amounts {
	amounts := make(order.Amounts, len(resources)+len(byClass)+1)
	for name, quantity := range resources {
		switch class, isClass := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); {
		case name == v1.ResourceCPU:
			amounts[string(name)] = quantity.MilliValue()
		case isClass:
			amounts[m.Devices.NameOf(class)] += quantity.Value()
		default:
			amounts[string(name)] += quantity.Value()
		}
	}
	for class, count := range byClass {
		amounts[m.Devices.NameOf(class)] += count
	}
	maps.DeleteFunc(amounts, func(_ string, amount int64) bool { return amount <= 0 })
	return amounts
}

// Requests returns what a pod takes on a node.
func (m *Meter) Requests(pod *v1.Pod) order.Amounts {
	amounts := m.amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), m.Devices.Asked(pod))
	amounts[string(v1.ResourcePods)] = 1
	return amounts
}

// Allocatable returns what each of some nodes offers.
func (m *Meter) Allocatable(ctx context.Context, nodes []*v1.Node) []order.Amounts {
	published, allocatable := m.Devices.Published(ctx, nodes), make([]order.Amounts, len(nodes))
	for i, node := range nodes {
		allocatable[i] = m.amountsOf(node.Status.Allocatable, published[i])
	}
	return allocatable
}

// Capacity adds up what counts in a share: CPUs, memory and accelerators.
func (m *Meter) Capacity(allocatable []order.Amounts) order.Amounts {
	capacity, set := order.Amounts{}, m.acceleratorSet()
	for _, amounts := range allocatable {
		capacity.Add(amounts, 1)
	}
	maps.DeleteFunc(capacity, func(name string, _ int64) bool {
		return name != string(v1.ResourceCPU) && name != string(v1.ResourceMemory) && !m.isAccelerator(set, name)
	})
	return capacity
}

// Accelerators counts those that a pod asks for.
func (m *Meter) Accelerators(pod *v1.Pod) (count int64) {
	set := m.acceleratorSet()
	for name, amount := range m.Requests(pod) {
		if m.isAccelerator(set, name) {
			count += amount
		}
	}
	return count
}

// IsAccelerator takes the name of a resource or of a DeviceClass.
func (m *Meter) IsAccelerator(name string) bool { return m.isAccelerator(m.acceleratorSet(), name) }

func (m *Meter) isAccelerator(set accelerator.Set, name string) bool {
	if class := m.Devices.ClassOf(v1.ResourceName(name)); class != "" && set.Has(class) {
		return true
	}
	return (accelerator.IsExtended(v1.ResourceName(name)) || m.Devices.HasClass(name)) && set.Has(name)
}

func (m *Meter) acceleratorSet() accelerator.Set {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.asOf) > acceleratorsTTL {
		nodes, _ := m.Nodes.List(labels.Everything()) // A lister does not fail.
		m.accelerators, m.asOf = accelerator.NewSet(m.Args.Accelerators, accelerator.Offered(m.Devices.DeviceClasses(), nodes)), time.Now()
	}
	return m.accelerators
}
