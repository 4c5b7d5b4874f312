package whatif

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/internal/devices"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/placement"
)

// In a trial, package devices stands in for the DynamicResources plugin, and the other plugins see a pod
// without ResourceClaims. The plugin itself allocates the devices in each member's own cycle.

// allocatorSteps is what it costs to run the allocator on one node.
const allocatorSteps = 2000

// UseDevices gives the profiles one inventory, which finds templates with a function. A tool that only pretends to
// change the cluster can tell each plan of that with amend, which may be nil.
func (p Planner) UseDevices(templates devices.Templates, amend func(*devices.View)) *devices.Inventory {
	var inventory *devices.Inventory
	for _, profile := range p {
		if inventory == nil {
			inventory = profile.devices
			inventory.Templates = templates
		}
		profile.devices, profile.amendDevices = inventory, amend
	}
	return inventory
}

// demandOf returns nil unless the profile allocates devices for the pod.
func (p *Profile) demandOf(pod fwk.PodInfo, isShared func(claim string) bool) *devices.Demand {
	if !p.filters.Has(names.DynamicResources) || !devices.MayAsk(pod.GetPod(), pod.CalculateResource().Resource.GetScalarResources()) {
		return nil
	}
	return p.devices.Demand(pod.GetPod(), isShared)
}

func withoutDeviceClaims(pod *v1.Pod) *v1.Pod {
	if len(pod.Spec.ResourceClaims) == 0 {
		return pod
	}
	copied := *pod
	copied.Spec.ResourceClaims = nil
	return &copied
}

// forPlugins returns a pod as PreEnqueue plugins and queueing hints should see it. They would wait for a placeholder's claims to exist.
func forPlugins(pod *v1.Pod) *v1.Pod {
	if placeholder.Is(pod) {
		return withoutDeviceClaims(pod)
	}
	return pod
}

func (m *model) expectedDevices() (total v1.ResourceList) {
	for _, s := range m.shapes {
		for _, pod := range s.pods {
			if s.demand != nil && placeholder.Is(pod) {
				total = quota.Add(total, devices.Requests(&v1.Pod{}, s.demand))
			}
		}
	}
	return total
}

// addDevices reads which devices are free and which are held, if any member asks for some.
func (m *model) addDevices(req Request) (err error) {
	i := slices.IndexFunc(m.shapes, func(s *shape) bool { return s.demand != nil })
	if i < 0 {
		return nil
	}
	profile := m.shapes[i].profile
	m.unschedulablePlugins.Insert(names.DynamicResources)
	if m.devices = req.devices; m.devices == nil {
		if m.devices, err = profile.devices.NewView(m.ctx); err != nil {
			return fmt.Errorf("reading which devices are allocated: %w", err)
		}
		if profile.amendDevices != nil {
			profile.amendDevices(m.devices)
		}
	}
	profile.holdDevices(m.devices, m.held, req.Pending[0].Namespace)
	m.blockForLeftovers(profile)
	return nil
}

// holdDevices has a view keep the devices of some held pods from a pod in a namespace.
func (p *Profile) holdDevices(view *devices.View, held []holds.Hold, namespace string) {
	for _, h := range held {
		pod := h.Pod.Pod
		demand := p.demandOf(h.Pod, devices.NamedBy(pod))
		if node, err := p.SnapshotSharedLister().NodeInfos().Get(h.Node()); demand != nil && err == nil {
			refusal := heldStatus(h, namespace).WithPlugin(p.planner)
			view.Hold(devices.Held{Pod: pod.UID, Demand: demand, Exclusive: demand.Incomplete && !h.Beside, Refusal: refusal}, node.Node())
		}
	}
}

// HoldSharedDevices prepares a cycle for FitsBeside, which sees the holds of one node only. Those
// of other nodes matter too if they share a pool of devices with it.
func (p *Profile) HoldSharedDevices(ctx context.Context, state fwk.CycleState, pod *v1.Pod, held []holds.Hold) error {
	c, err := p.devices.CycleOf(ctx, state, pod)
	if err == nil && c.Demand != nil && c.HasSharedPools() {
		p.holdDevices(c.View, slices.DeleteFunc(slices.Clone(held), p.hasArrived), pod.Namespace)
	}
	return err
}

// hasArrived reports whether a held pod is on its node already.
func (p *Profile) hasArrived(h holds.Hold) bool {
	node, err := p.SnapshotSharedLister().NodeInfos().Get(h.Node())
	return err == nil && Hosts(node, h.Pod.Pod.UID)
}

// sparesDevices refuses a pod that would take devices which held pods need.
func (p *Profile) sparesDevices(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node *v1.Node, held []holds.Hold) *fwk.Status {
	c, err := p.devices.CycleOf(ctx, state, pod)
	if err != nil || c.Demand == nil {
		return fwk.AsStatus(err)
	}
	p.holdDevices(c.View, held, pod.Namespace)
	if status := c.CheckHolds(c.Demand, node); status != nil {
		return status.Clone() // The framework writes to it.
	}
	return nil
}

// blockForLeftovers keeps a gang from starting while a member has a claim that an earlier start has made.
func (m *model) blockForLeftovers(profile *Profile) {
	var pods []*v1.Pod
	for _, s := range m.shapes {
		if slices.ContainsFunc(s.demand.Counts(), func(c devices.Count) bool { return c.Resource != "" }) {
			pods = append(pods, s.pods...)
		}
	}
	if len(pods) == 0 {
		return
	}
	for pod, claim := range profile.devices.Leftovers(pods) {
		m.shapes[m.shapeOf[pod]].demand.Problem = errLeftover
		m.leftovers = append(m.leftovers, claim)
	}
}

var errLeftover = errors.New("an earlier start has left a ResourceClaim for its extended resources, which is being deleted")

// Stale returns the claims that an earlier start has left to a pod that is scheduled by itself.
func (p *Profile) Stale(pod *v1.Pod) []*resourcev1.ResourceClaim {
	demand, pods := p.demandOf(&framework.PodInfo{Pod: pod}, nil), []*v1.Pod{pod}
	if demand == nil {
		return nil
	}
	return slices.AppendSeq(p.claims.States(pods).Stale(pods, false), maps.Values(p.devices.Leftovers(pods)))
}

// enterDevices has a cycle leave its pod's devices to the view.
func (v *view) enterDevices(s *shape, c *cycle) {
	(&devices.Cycle{View: v.devices, Demand: s.demand}).WriteTo(c.state)
	if s.demand == nil {
		return
	}
	c.state.SetSkipFilterPlugins(c.state.GetSkipFilterPlugins().Union(sets.New(names.DynamicResources)))
	if problem := s.demand.Problem; problem != nil && c.blocked.IsSuccess() {
		c.blocked = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, problem.Error()).WithPlugin(names.DynamicResources)
	}
}

// filterDevices follows the other Filters on a node.
func (v *view) filterDevices(s *shape, c *cycle, node *v1.Node, others *fwk.Status) *fwk.Status {
	if others.IsSuccess() && !c.countsOnly {
		return v.devices.Check(s.demand, node)
	}
	if others.IsSuccess() || others.Code() == fwk.Unschedulable {
		// No eviction helps on a node that has too few devices in all.
		if bound := v.devices.Bound(s.demand, node); others.IsSuccess() || bound.Code() == fwk.UnschedulableAndUnresolvable {
			return bound
		}
	}
	return others
}

// addPreferences does what the plugin's score would: it favours the nodes on which a pod gets the alternatives that it lists first.
func (v *view) addPreferences(s *shape, nodes []fwk.NodeInfo, totals []int64) {
	preferences := make([]int64, len(nodes))
	for i, node := range nodes {
		preferences[i] = v.devices.Preference(s.demand, node.Node())
	}
	if best := slices.Max(preferences); best > 0 {
		for i := range totals {
			totals[i] += s.profile.weights[names.DynamicResources] * fwk.MaxScore * preferences[i] / best
		}
	}
}

// allocatorAgrees has the allocator give each member of a plan its devices. Counting may have done so in the search.
// If it does not agree, it decides from now on.
func (m *model) allocatorAgrees(steps []placement.Step) bool {
	if m.devices == nil {
		return true
	}
	m.devices.SetExact(true)
	for _, step := range steps {
		if demand := m.shapes[step.Lot.Shape].demand; demand != nil {
			if m.devices.Place(demand, m.nodes[step.Node].Node()) != nil {
				return false
			}
			defer m.devices.Undo()
		}
	}
	return true
}

// addDeviceQuantities counts the devices that members claim, and those that back an extended resource.
func (m *model) addDeviceQuantities(byName map[string]*quantity) {
	for _, s := range m.shapes {
		for _, count := range s.demand.Counts() {
			if q := byName[resourcePrefix+string(count.Resource)]; q != nil {
				q.devices = &count
			}
			if name := resourcePrefix + count.Key; count.Resource == "" && byName[name] == nil {
				byName[name] = &quantity{plugin: names.DynamicResources, devices: &count, demand: map[*shape]int64{}}
				for _, other := range m.shapes {
					byName[name].demand[other] = other.demand.Claimed(count.Selection)
				}
			}
		}
	}
}

// isDevicesOn reports whether the quantity is one of DRA devices on a node.
func (q *quantity) isDevicesOn(node fwk.NodeInfo) bool {
	return q.devices != nil && (q.devices.Resource == "" || node.GetAllocatable().GetScalarResources()[q.devices.Resource] == 0)
}

// isSharedFrom reports whether the quantity is of devices that a node shares with others. Pods that leave those may free some too.
func (q *quantity) isSharedFrom(node fwk.NodeInfo, view *devices.View) bool {
	return q.isDevicesOn(node) && view.IsShared(q.devices.Selection, node.Node())
}

func (m *model) freeOf(q *quantity, node fwk.NodeInfo) int64 {
	if !q.isDevicesOn(node) {
		return q.free(node)
	}
	if usage := m.devices.Usage(q.devices.Selection, node.Node()); usage.Total != devices.Uncountable {
		return usage.Free()
	}
	return placement.Unlimited
}

// maxBySharedDevices lowers a bound on a shape's members, or zero for none, where nodes draw on the same pool.
func (m *model) maxBySharedDevices(s *shape, nodes []int, limit int) int {
	counts := s.demand.Counts()
	if len(counts) == 0 {
		return limit
	}
	eligible := make([]*v1.Node, len(nodes))
	for i, node := range nodes {
		eligible[i] = m.nodes[node].Node()
	}
	for _, count := range counts {
		if most := m.devices.MostPods(count, eligible); most > 0 && (limit == 0 || most < limit) {
			limit = most
		}
	}
	return limit
}
