// Package daemons holds room on new nodes for the pods of DaemonSets. A waiting gang is placed within
// milliseconds of a node's arrival, and would otherwise keep out the drivers and agents that it depends on.
package daemons

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/contention"
)

// period is for how long after a node's creation the room is held.
const period = 2 * time.Minute

// remaining returns for how much longer a node is new.
func remaining(node *v1.Node, now time.Time) time.Duration {
	return node.CreationTimestamp.Add(period).Sub(now)
}

// IsNew reports whether room is held on a node.
func IsNew(node *v1.Node, now time.Time) bool { return remaining(node, now) > 0 }

// PodsOf returns those on a node.
func PodsOf(node fwk.NodeInfo) (pods []*v1.Pod) {
	for _, info := range node.GetPods() {
		pods = append(pods, info.GetPod())
	}
	return pods
}

// Holds returns the room of each DaemonSet that should run on a new node, and has none of the pods that are there.
func Holds(node *v1.Node, present []*v1.Pod, sets []*appsv1.DaemonSet, now time.Time) contention.HoldSet {
	held := contention.HoldSet{Terms: contention.HoldTerms{Purpose: contention.Daemon}}
	if !IsNew(node, now) {
		return held
	}
	for _, set := range sets {
		if slices.ContainsFunc(present, func(pod *v1.Pod) bool { return metav1.IsControlledBy(pod, set) }) || !shouldRun(set, node) {
			continue
		}
		if pod := placeholder.OnNode(set.ObjectMeta, &set.Spec.Template, node.Name); pod != nil {
			held.Pods = append(held.Pods, pod)
		}
	}
	return held
}

// shouldRun judges as the DaemonSet controller does.
func shouldRun(set *appsv1.DaemonSet, node *v1.Node) bool {
	spec := set.Spec.Template.Spec
	spec.Tolerations = slices.Clone(spec.Tolerations)
	daemonutil.AddOrUpdateDaemonPodTolerations(&spec)
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node) // What does not parse does not match.
	repels := func(taint *v1.Taint) bool { return taint.Effect != v1.TaintEffectPreferNoSchedule }
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, spec.Tolerations, repels, true)
	return matches && !repelled && (spec.NodeName == "" || spec.NodeName == node.Name)
}
