package whatif

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"muster.dev/muster/pkg/claims"
)

// shapeKey is equal for pods that in-tree plugins cannot tell apart. Of the labels it takes those that a selector reads.
func shapeKey(pod *v1.Pod, selectedLabels []string, states claims.States) string {
	var key strings.Builder
	key.WriteString(specKey(pod.Spec))
	for _, label := range selectedLabels {
		value, has := pod.Labels[label]
		fmt.Fprint(&key, " ", has, value)
	}
	key.WriteString(states.ShapeKey(pod))
	return key.String()
}

// RefusalKey is equal for pods that some Filter plugins refuse on the same nodes. It fails if they may read more than the spec.
func RefusalKey(pod *v1.Pod, plugins sets.Set[string]) (key string, ok bool) {
	key = specKey(pod.Spec)
	for _, claim := range pod.Spec.ResourceClaims {
		key += claim.String()
	}
	return key, cachedFilters.IsSuperset(plugins.Clone().Delete(names.DynamicResources))
}

// specKey encodes a spec without its claims and the fields that are known not to matter. Listing what
// to leave out means that a new field splits shapes, rather than merging them wrongly.
func specKey(spec v1.PodSpec) string {
	volumes := spec.Volumes
	spec.Hostname, spec.Subdomain, spec.HostnameOverride = "", "", nil
	spec.InitContainers, spec.Containers = stripContainers(spec.InitContainers), stripContainers(spec.Containers)
	spec.Volumes, spec.ResourceClaims = nil, nil
	for i := range volumes {
		v := &volumes[i]
		fromAPI := v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil
		isClaim := v.PersistentVolumeClaim != nil || v.Ephemeral != nil
		if !fromAPI && !isClaim {
			spec.Volumes = append(spec.Volumes, *v)
		}
	}
	encoded, _ := spec.Marshal() // No field of a spec can fail to be encoded.
	return string(encoded)
}

// stripContainers copies containers without what differs between members and cannot matter to a node.
func stripContainers(containers []v1.Container) []v1.Container {
	stripped := make([]v1.Container, len(containers))
	for i := range containers {
		c := containers[i]
		c.Name, c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = "", nil, nil, nil, nil, nil
		for _, mount := range containers[i].VolumeMounts {
			if len(mount.BindMountOptions) > 0 { // A node must declare that it has the feature.
				c.VolumeMounts = append(c.VolumeMounts, v1.VolumeMount{BindMountOptions: mount.BindMountOptions})
			}
		}
		stripped[i] = c
	}
	return stripped
}

// selectedLabels returns the label keys that can decide where the members go:
// those that their own rules read, or the anti-affinity of a running pod.
func selectedLabels(members []*v1.Pod, antiAffinityNodes []fwk.NodeInfo) []string {
	keys := sets.New[string]()
	add := func(selector *metav1.LabelSelector) {
		if selector == nil {
			return
		}
		for key := range selector.MatchLabels {
			keys.Insert(key)
		}
		for _, e := range selector.MatchExpressions {
			keys.Insert(e.Key)
		}
	}
	for _, pod := range members {
		for _, term := range append(requiredTerms(pod), preferredTerms(pod)...) {
			add(term.LabelSelector)
		}
		for _, c := range pod.Spec.TopologySpreadConstraints {
			add(c.LabelSelector)
			keys.Insert(c.MatchLabelKeys...)
		}
	}
	for _, node := range antiAffinityNodes {
		for _, running := range node.GetPodsWithRequiredAntiAffinity() {
			for _, term := range fwk.GetPodAntiAffinityTerms(running.GetPod().Spec.Affinity) {
				add(term.LabelSelector)
			}
		}
	}
	return sets.List(keys)
}

func requiredTerms(pod *v1.Pod) []v1.PodAffinityTerm {
	return slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
}

func preferredTerms(pod *v1.Pod) []v1.PodAffinityTerm {
	var terms []v1.PodAffinityTerm
	add := func(weighted []v1.WeightedPodAffinityTerm) {
		for _, w := range weighted {
			terms = append(terms, w.PodAffinityTerm)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

// hasCrossNodeScore reports whether a pod's score on one node depends on pods on others.
func hasCrossNodeScore(pod *v1.Pod) bool {
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.ScheduleAnyway {
			return true
		}
	}
	return len(preferredTerms(pod)) > 0
}
