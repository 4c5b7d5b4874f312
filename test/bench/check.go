package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const faultsShown = 10

// checkPlacement checks the end of a trial. It shares no code with a scheduler,
// and knows only the constraints that the loads use.
func checkPlacement(o objects, wantBound int) error {
	var faults []error
	var bound int
	podsByNode := map[string][]*corev1.Pod{}
	for _, pod := range o.pods {
		if node := pod.Spec.NodeName; node != "" {
			podsByNode[node] = append(podsByNode[node], pod)
			if !strings.HasPrefix(pod.Name, fillerPrefix) {
				bound++
			}
		}
	}
	if bound != wantBound {
		faults = append(faults, fmt.Errorf("%d pods are bound, not %d", bound, wantBound))
	}
	faults = append(faults, partialGangs(o)...)
	faults = append(faults, brokenRules(o)...)
	for _, node := range o.nodes {
		faults = append(faults, overcommitted(node, podsByNode[node.Name])...)
		faults = append(faults, misplaced(node, podsByNode[node.Name])...)
		delete(podsByNode, node.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(podsByNode)) {
		faults = append(faults, fmt.Errorf("pod %s is on node %s, which does not exist", podsByNode[name][0].Name, name))
	}
	if more := len(faults) - faultsShown; more > 0 {
		faults = append(faults[:faultsShown], fmt.Errorf("and %d more faults", more))
	}
	return errors.Join(faults...)
}

func partialGangs(o objects) (faults []error) {
	bound := map[string]int32{}
	for _, pod := range o.pods {
		if pod.Spec.NodeName != "" {
			bound[gangOf(pod)]++
		}
	}
	for _, group := range o.groups {
		if n, minimum := bound[group.Name], group.Spec.SchedulingPolicy.Gang.MinCount; n > 0 && n < minimum {
			faults = append(faults, fmt.Errorf("gang %s has %d of %d pods bound", group.Name, n, minimum))
		}
	}
	return faults
}

// brokenRules checks the spread and the required affinity of gangs, which select just their own members.
func brokenRules(o objects) (faults []error) {
	nodeLabels := map[string]map[string]string{}
	for _, node := range o.nodes {
		nodeLabels[node.Name] = node.Labels
	}
	members := map[string][]*corev1.Pod{}
	for _, pod := range o.pods {
		if pod.Spec.NodeName != "" {
			members[gangOf(pod)] = append(members[gangOf(pod)], pod)
		}
	}
	for _, gang := range slices.Sorted(maps.Keys(members)) {
		countBy := func(key string) map[string]int {
			counts := map[string]int{}
			for _, pod := range members[gang] {
				counts[nodeLabels[pod.Spec.NodeName][key]]++
			}
			return counts
		}
		spec := members[gang][0].Spec
		for _, c := range spec.TopologySpreadConstraints {
			counts := countBy(c.TopologyKey)
			for _, node := range o.nodes {
				if domain, has := node.Labels[c.TopologyKey]; has {
					counts[domain] += 0
				}
			}
			if all := slices.Collect(maps.Values(counts)); slices.Max(all)-slices.Min(all) > int(c.MaxSkew) {
				faults = append(faults, fmt.Errorf("gang %s is not spread: %v", gang, counts))
			}
		}
		if spec.Affinity == nil || spec.Affinity.PodAffinity == nil {
			continue
		}
		for _, term := range spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if counts := countBy(term.TopologyKey); len(counts) > 1 {
				faults = append(faults, fmt.Errorf("gang %s is not together: %v", gang, counts))
			}
		}
	}
	return faults
}

func overcommitted(node *corev1.Node, pods []*corev1.Pod) (faults []error) {
	asked := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(pods)), resource.DecimalSI)}
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			for name, quantity := range container.Resources.Requests {
				sum := asked[name]
				sum.Add(quantity)
				asked[name] = sum
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if sum, has := asked[name], node.Status.Allocatable[name]; sum.Cmp(has) > 0 {
			faults = append(faults, fmt.Errorf("node %s has %s %s, and its pods ask for %s", node.Name, &has, name, &sum))
		}
	}
	return faults
}

// misplaced checks node selectors, and anti-affinity, whose topology is always the node.
func misplaced(node *corev1.Node, pods []*corev1.Pod) (faults []error) {
	for _, pod := range pods {
		if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
			faults = append(faults, fmt.Errorf("pod %s does not select its node, %s", pod.Name, node.Name))
		}
		if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
			continue
		}
		for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			avoided, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			if err != nil {
				return append(faults, err)
			}
			for _, other := range pods {
				if other != pod && avoided.Matches(labels.Set(other.Labels)) {
					faults = append(faults, fmt.Errorf("pod %s shares node %s with %s, against its anti-affinity", pod.Name, node.Name, other.Name))
				}
			}
		}
	}
	return faults
}
