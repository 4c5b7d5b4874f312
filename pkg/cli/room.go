package cli

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
)

// roomReport is one resource on a node, or on several, in cores, bytes or pieces.
type roomReport struct {
	header   `json:",inline"`
	Resource v1.ResourceName `json:"resource"`
	Nodes    int             `json:"nodes"`
	Total    float64         `json:"total"`
	Used     float64         `json:"used"`
	// Held is idle, but held for a gang. Closed is idle on a node that is cordoned or not ready.
	Held   float64 `json:"held"`
	Closed float64 `json:"closed"`
	Free   float64 `json:"free"`
	// Users breaks down what is Used, and Holders what is Held.
	Users   map[string]float64 `json:"users,omitempty"`
	Holders map[string]float64 `json:"holders,omitempty"`
}

func newRoom(name string, resource v1.ResourceName) *roomReport {
	return &roomReport{header: newHeader("Room", "", name), Resource: resource, Users: map[string]float64{}, Holders: map[string]float64{}}
}

func (r *roomReport) add(other *roomReport) {
	r.Nodes += other.Nodes
	r.Total += other.Total
	r.Used += other.Used
	r.Held += other.Held
	r.Closed += other.Closed
	r.Free += other.Free
	for name, amount := range other.Users {
		r.Users[name] += amount
	}
	for name, amount := range other.Holders {
		r.Holders[name] += amount
	}
}

type nodeRoom struct {
	node *v1.Node
	room *roomReport
}

// gauge measures one resource, or the devices of one class.
type gauge struct {
	resource v1.ResourceName
	devices  *dryrun.Devices
	holds    *holds.Ledger
	// userOf and holderOf return the keys of a roomReport's Users and Holders.
	userOf   func(*v1.Pod) string
	holderOf func(gang.ID) string
}

// measureAll leaves out the nodes that have none of the resource.
func (g gauge) measureAll(nodes []fwk.NodeInfo) (measured []nodeRoom) {
	for _, node := range nodes {
		if room := g.measure(node); room.Total > 0 || room.Used > 0 {
			measured = append(measured, nodeRoom{node.Node(), room})
		}
	}
	return measured
}

func (g gauge) measure(node fwk.NodeInfo) *roomReport {
	amount := func(list v1.ResourceList) float64 { return new(list[g.resource]).AsFloat64Slow() }
	asked := func(pod *v1.Pod) float64 {
		if g.resource == v1.ResourcePods {
			return 1
		}
		return amount(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	}
	r := newRoom(node.Node().Name, g.resource)
	r.Nodes, r.Total = 1, amount(node.Node().Status.Allocatable)
	isDevices := r.Total == 0 && g.devices.On(node.Node(), g.resource).Total > 0
	if isDevices {
		asked = func(pod *v1.Pod) float64 { return float64(g.devices.Of(pod, node.Node(), g.resource)) }
	}
	for _, info := range node.GetPods() {
		if used := asked(info.GetPod()); used > 0 {
			r.Used += used
			r.Users[g.userOf(info.GetPod())] += used
		}
	}
	if isDevices {
		// The pods' figures may not add up: pods share devices, and devices outlast their pods.
		usage := g.devices.On(node.Node(), g.resource)
		r.Total, r.Used = float64(usage.Total), float64(usage.Allocated)
	}
	r.Free = max(r.Total-r.Used, 0)
	for _, h := range g.holds.Of(node.Node().Name) {
		if idle := min(asked(h.Pod.Pod), r.Free); idle > 0 {
			r.Held, r.Free = r.Held+idle, r.Free-idle
			r.Holders[g.holderOf(h.Gang)] += idle
		}
	}
	down := func(t v1.Taint) bool { return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnreachable }
	if spec := node.Node().Spec; spec.Unschedulable || slices.ContainsFunc(spec.Taints, down) {
		r.Closed, r.Free = r.Free, 0
	}
	return r
}
