// Package provision works out which nodes a gang needs from an autoscaler, how to ask for them, and which have come.
// It is pure: it reads the cluster through an interface, and changes nothing.
package provision

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/gang"
)

// poolLabels name a node's pool, under Karpenter and in the managed node groups of EKS, GKE and AKS.
var poolLabels = []string{"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"}

// choosableLabels are those of which an autoscaler can give a new node the value that a pod selects.
var choosableLabels = slices.Concat([]string{v1.LabelTopologyZone, "topology.k8s.aws/zone-id", v1.LabelTopologyRegion}, poolLabels)

// Demand is the pods for which a gang needs nodes. It is never changed once it is made.
type Demand struct {
	// Members are the fewest that meet the gang's goal, its expected pods included.
	Members []*v1.Pod
	// Label, unless empty, is that of which the new nodes must all have one value, and the members do not say which.
	Label string
	// Unchoosable, unless empty, is a label of a required topology that no autoscaler can choose, such as a rack.
	Unchoosable string

	// placed are the nodes of the members that lie in the domain already.
	placed []string
	// anchor is the required topology of the gang as a whole.
	anchor gang.Anchor
	// shapes has a key for each member's shape, in their order.
	shapes  []string
	devices sets.Set[v1.ResourceName]
}

// DemandOf returns that of a goal, whose members are among the pods.
func DemandOf(goal *gang.Goal, pods []*v1.Pod) *Demand {
	d := &Demand{devices: sets.New[v1.ResourceName](), anchor: gang.Anchor{Topology: gang.Topology{Required: goal.Required}, Nodes: goal.Nodes}}
	needed := sets.New(fewest(goal)...)
	for _, pod := range pods {
		if !needed.Has(pod.UID) {
			continue
		}
		d.Members, d.shapes = append(d.Members, pod), append(d.shapes, shapeOf(pod))
		for name, amount := range requestsOf(pod) {
			if accelerator.IsExtended(name) && !amount.IsZero() {
				d.devices.Insert(name)
			}
		}
	}
	d.readTopologies(goal)
	return d
}

// fewest returns as few members as meet a goal.
func fewest(goal *gang.Goal) (members []types.UID) {
	parts := slices.SortedStableFunc(slices.Values(goal.Parts), func(a, b *gang.Goal) int { return a.Least() - b.Least() })[:goal.NeedParts]
	spare := slices.Clone(goal.Members)
	for _, part := range parts {
		members, spare = append(members, fewest(part)...), append(spare, part.AllMembers()...)
	}
	taken := sets.New(members...)
	spare = slices.DeleteFunc(spare, taken.Has)
	return append(members, spare[:min(max(goal.Need-len(members), 0), len(spare))]...)
}

// readTopologies lets the outermost required topology that can be chosen stand for the whole gang.
func (d *Demand) readTopologies(goal *gang.Goal) {
	label := goal.Required
	leavesItOpen := func(pod *v1.Pod) bool { return pod.Spec.NodeSelector[label] == "" }
	switch {
	case label == "" || !slices.ContainsFunc(d.Members, leavesItOpen):
	case !slices.Contains(choosableLabels, label):
		d.Unchoosable = cmp.Or(d.Unchoosable, label)
	case d.Label == "" || d.Label == label:
		d.Label, d.placed = label, slices.Concat(d.placed, goal.Nodes)
	}
	for _, part := range goal.Parts {
		d.readTopologies(part)
	}
}

// NeedsPlaceholders reports whether the gang's pending pods would not tell an autoscaler all that the gang needs.
func (d *Demand) NeedsPlaceholders() bool {
	return d.Label != "" || slices.ContainsFunc(d.Members, placeholder.Is)
}

// Expected adds up the requests of the members that do not exist yet, and so have passed no ResourceQuota.
func (d *Demand) Expected() v1.ResourceList {
	return placeholder.Requests(slices.DeleteFunc(slices.Clone(d.Members), func(pod *v1.Pod) bool { return !placeholder.Is(pod) }))
}

// Competes reports whether two gangs may draw on the same pool, and so on one limit.
func (d *Demand) Competes(other *Demand) bool {
	ours, theirs := d.lead().Spec.NodeSelector, other.lead().Spec.NodeSelector
	selectOtherPools := func(label string) bool {
		return ours[label] != "" && theirs[label] != "" && ours[label] != theirs[label]
	}
	sameKind := d.devices.Len()+other.devices.Len() == 0 || d.devices.HasAny(other.devices.UnsortedList()...)
	return sameKind && !slices.ContainsFunc(poolLabels, selectOtherPools)
}

// IsLike reports whether either of two gangs could use any node that comes for the other, within one domain.
func (d *Demand) IsLike(other *Demand) bool {
	return d.Label == other.Label && d.Unchoosable == "" && other.Unchoosable == "" && sets.New(d.shapes...).Equal(sets.New(other.shapes...))
}

// lead returns the first member that is scarce.
func (d *Demand) lead() *v1.Pod { return d.Members[slices.IndexFunc(d.Members, d.isScarce)] }

// isScarce reports whether a member decides where the gang can go. A launcher without GPUs fits in any zone.
func (d *Demand) isScarce(pod *v1.Pod) bool {
	requests := requestsOf(pod)
	return d.devices.Len() == 0 || slices.ContainsFunc(d.devices.UnsortedList(), func(name v1.ResourceName) bool { return !requests.Name(name, "").IsZero() })
}

// Describe says what some members ask for, as in "2 pods (cpu: 8, nvidia.com/gpu: 16)".
func Describe(members []*v1.Pod) string {
	return fmt.Sprintf("%s (%s)", gang.Quantify(len(members), "pod"), gang.DescribeResources(placeholder.Requests(members)))
}
