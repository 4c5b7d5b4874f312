package whatif

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/placement"
)

// maxDivisions bounds how many labels a network remembers, since users choose them. All are dropped when it is reached.
const maxDivisions = 32

// Network is the tree of a snapshot's nodes. It outlives plans, and is read anew only when a label has changed.
type Network struct {
	Tree topology.Tree
	// Accelerators is set only if there is a tree.
	Accelerators accelerator.Set

	levels topology.Levels
	// configured are the accelerators that the arguments name.
	configured []string
	devices    fwk.SharedDRAManager
	// nodes are in the order of the snapshot's list, and indexes has the place of each name in that.
	nodes   []*v1.Node
	indexes map[string]int
	// generations and pods have those of the nodes side by side, so that a plan reads each NodeInfo only once.
	generations []int64
	pods        []int
	// running is the sum of pods.
	running   int
	forSearch placement.Tree
	divisions map[string]*topology.Division
	// byLabel has, for some label keys, the nodes by their value.
	byLabel map[string]map[string][]int
}

// Configure gives the profiles one network, as the arguments describe it. Without that, each has the default.
func (p Planner) Configure(args *config.MusterArgs) {
	n := &Network{levels: topology.NewLevels(args.Topology.Levels), configured: args.Accelerators}
	for _, profile := range p {
		n.devices, profile.network = profile.SharedDRAManager(), n
	}
}

// Level returns the domains that a label stands for in a gang's topology.
func (p *Profile) Level(label string) topology.Level { return p.network.levels.Level(label) }

// Network returns the one that Configure has made, as the snapshot has it now.
func (p Planner) Network(ctx context.Context) *Network {
	for _, profile := range p {
		return profile.currentNetwork(ctx)
	}
	return &Network{}
}

func (p *Profile) currentNetwork(ctx context.Context) *Network {
	nodes, _ := p.SnapshotSharedLister().NodeInfos().List() // A snapshot's list cannot fail.
	p.network.refresh(klog.FromContext(ctx), nodes)
	return p.network
}

func (n *Network) refresh(logger klog.Logger, infos []fwk.NodeInfo) {
	first := n.divisions == nil
	relabelled := first || len(infos) != len(n.nodes)
	changed := relabelled
	if relabelled {
		n.nodes, n.generations, n.pods, n.running = make([]*v1.Node, len(infos)), make([]int64, len(infos)), make([]int, len(infos)), 0
	}
	for i, info := range infos {
		generation := info.GetGeneration()
		if generation == n.generations[i] {
			continue
		}
		n.running += len(info.GetPods()) - n.pods[i]
		n.generations[i], n.pods[i] = generation, len(info.GetPods())
		if node, old := info.Node(), n.nodes[i]; node != old {
			n.nodes[i], changed = node, true
			relabelled = relabelled || node.Name != old.Name || !maps.Equal(node.Labels, old.Labels)
		}
	}
	if relabelled {
		before := n.Tree.Labels()
		n.Tree, n.divisions, n.indexes = n.levels.Find(n.nodes), map[string]*topology.Division{}, nil
		n.byLabel = map[string]map[string][]int{}
		n.forSearch = n.Tree.ForSearch()
		if labels := n.Tree.Labels(); first || !slices.Equal(before, labels) {
			logger.Info("Found the levels of the network, the widest first", "levels", labels)
		}
	}
	if changed && len(n.Tree) > 0 {
		classes, _ := n.devices.DeviceClasses().List() // A lister does not fail.
		n.Accelerators = accelerator.NewSet(n.configured, accelerator.Offered(classes, n.nodes))
	}
}

// division returns the nodes by their domains of a label, within the tree or outside it.
func (n *Network) division(label string) *topology.Division {
	if d := n.Tree.Level(label); d != nil {
		return d
	}
	return n.divide(label, n.levels.Level(label))
}

// divisionByValue is like division, for a label's value alone, whatever wider levels there are.
func (n *Network) divisionByValue(label string) *topology.Division {
	return n.divide("value of "+label, topology.Level{Label: label})
}

func (n *Network) divide(key string, level topology.Level) *topology.Division {
	if n.divisions[key] == nil {
		if len(n.divisions) == maxDivisions {
			clear(n.divisions)
		}
		n.divisions[key] = level.Divide(n.nodes)
	}
	return n.divisions[key]
}

// labelled returns, in ascending order, the nodes that have a label. The caller must not change them.
func (n *Network) labelled(key, value string) []int {
	if n.byLabel[key] == nil {
		if len(n.byLabel) == maxDivisions {
			clear(n.byLabel)
		}
		byValue := map[string][]int{}
		for i, node := range n.nodes {
			if value, has := node.Labels[key]; has {
				byValue[value] = append(byValue[value], i)
			}
		}
		n.byLabel[key] = byValue
	}
	return n.byLabel[key][value]
}

// index returns the place of a node in the snapshot's list.
func (n *Network) index(name string) (int, bool) {
	if n.indexes == nil {
		n.indexes = make(map[string]int, len(n.nodes))
		for i, node := range n.nodes {
			n.indexes[node.Name] = i
		}
	}
	i, known := n.indexes[name]
	return i, known
}

// asked returns the accelerators that a pod wants.
func (n *Network) asked(pod fwk.PodInfo) accelerator.Asked {
	return n.Accelerators.AskedBy(pod.GetPod(), pod.CalculateResource().Resource.GetScalarResources(), func(namespace, name string) *resourcev1.ResourceClaim {
		claim, _ := n.devices.ResourceClaims().Get(namespace, name) // Nil if it is not found.
		return claim
	})
}

// Span says what the nodes of some pods lie in, as in "2 racks in 1 block", or returns "" if they are outside the tree.
// If any of the pods has an accelerator, the others do not count.
func (n *Network) Span(pods []fwk.PodInfo) string {
	if len(n.Tree) == 0 {
		return ""
	}
	var all, accelerated []int
	for _, pod := range pods {
		if node, known := n.index(pod.GetPod().Spec.NodeName); known {
			if all = append(all, node); n.asked(pod).Any() {
				accelerated = append(accelerated, node)
			}
		}
	}
	if len(accelerated) > 0 {
		return n.Tree.Span(accelerated)
	}
	return n.Tree.Span(all)
}
