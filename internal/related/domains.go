package related

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// A spread constraint also depends on the domains in which there is nothing to count: on whether there are any,
// and on whether all domains together are as many as minDomains. So the plugin is shown a few nodes for those.

// domains sorts the nodes into classes whose members a pod's spread constraints treat alike.
type domains struct {
	all []fwk.NodeInfo
	// classes have indexes into all. A class lies in one domain of each constraint, unless each of its nodes is a domain.
	classes [][]int
	// examples is how many nodes stand for a class.
	examples int
}

// rememberedMinima is how many of the emptiest domains the plugin keeps track of.
const rememberedMinima = 2

// HardConstraints returns the spread constraints by which a pod is filtered.
func HardConstraints(pod *v1.Pod) []v1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c v1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != v1.DoNotSchedule
	})
}

func findDomains(pod *v1.Pod, all []fwk.NodeInfo) domains {
	constraints := HardConstraints(pod)
	if len(constraints) == 0 {
		return domains{}
	}
	d, unique := domains{examples: rememberedMinima}, make([]bool, len(constraints))
	for i, c := range constraints {
		d.examples, unique[i] = max(d.examples, int(ptr.Deref(c.MinDomains, 0))), isUnique(c.TopologyKey, all)
	}
	required, numbers := nodeaffinity.GetRequiredNodeAffinity(pod), map[string]int{}
	var class []byte
	for i, info := range all {
		node := info.Node()
		matches, _ := required.Match(node) // The plugin ignores the error too.
		class = strconv.AppendBool(class[:0], matches)
		for j, c := range constraints {
			value, has := node.Labels[c.TopologyKey]
			if class = strconv.AppendBool(append(class, ' '), has); !unique[j] {
				class = append(class, value...)
			}
		}
		for _, taint := range node.Spec.Taints {
			class = append(append(class, ' '), taint.ToString()...)
		}
		number, known := numbers[string(class)]
		if !known {
			number, d.classes = len(d.classes), append(d.classes, nil)
			numbers[string(class)] = number
		}
		d.classes[number] = append(d.classes[number], i)
	}
	return d
}

// isUnique reports whether no two nodes have the same value of a label.
func isUnique(label string, nodes []fwk.NodeInfo) bool {
	seen := sets.New[string]()
	for _, node := range nodes {
		if value, has := node.Node().Labels[label]; has {
			if seen.Has(value) {
				return false
			}
			seen.Insert(value)
		}
	}
	return true
}

// appendOthers adds examples of each class that are not listed yet.
func (d domains) appendOthers(nodes []fwk.NodeInfo, listed sets.Set[fwk.NodeInfo]) []fwk.NodeInfo {
	for _, class := range d.classes {
		for i, added := 0, 0; i < len(class) && added < d.examples; i++ {
			if node := d.all[class[i]]; !listed.Has(node) {
				nodes, added = append(nodes, node), added+1
			}
		}
	}
	return nodes
}
