package integration

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/cluster"
)

const (
	placeholderNamespace = "muster-system"
	doNotDisrupt         = "karpenter.sh/do-not-disrupt"
	scaleDownDisabled    = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvict          = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	keptMarker           = "muster.dev/kept"
)

var (
	autoscalingManifest = filepath.Join(cluster.Root(), "manifests", "autoscaling", "autoscaling.yaml")
	inOneZone           = annotation("muster.dev/required-topology", v1.LabelTopologyZone)
)

// enableAutoscaling grants the rights for it until the test ends, and makes Muster start with it.
func (f *fixture) enableAutoscaling(timeout string) {
	f.t.Helper()
	_, err := f.MusterKubeconfig(f.ctx)
	f.must(err)
	f.inMusterSystem("apply", "--filename", autoscalingManifest)
	f.t.Cleanup(func() {
		f.inMusterSystem("delete", "--ignore-not-found", "--filename", autoscalingManifest)
		f.inMusterSystem("delete", "pods", "--selector=muster.dev/placeholder")
	})
	f.configure(musterProfile("autoscaling: {mode: Enabled, timeout: " + timeout + "}"))
}

func (f *fixture) inMusterSystem(args ...string) {
	f.t.Helper()
	f.kubectl(append(args, "--namespace", placeholderNamespace)...)
}

// placeholders waits until there are that many, each unschedulable and with a selector for the zone, or none.
func (f *fixture) placeholders(count int, zone string) (pods []v1.Pod) {
	f.t.Helper()
	f.eventually(func() error {
		list, err := f.Client.CoreV1().Pods(placeholderNamespace).List(f.ctx, metav1.ListOptions{LabelSelector: "muster.dev/placeholder"})
		f.must(err)
		pods = list.Items
		elsewhere := slices.ContainsFunc(pods, func(pod v1.Pod) bool { return pod.Spec.NodeSelector[v1.LabelTopologyZone] != zone })
		unmarked := slices.ContainsFunc(conditions(pods), func(text string) bool { return !contains(text, []string{"False Unschedulable"}) })
		if len(pods) != count || elsewhere || unmarked {
			return fmt.Errorf("want %d placeholders for the zone %q; have %q, and in another zone: %t", count, zone, conditions(pods), elsewhere)
		}
		return nil
	})
	return pods
}

func (f *fixture) listNodes() []v1.Node {
	f.t.Helper()
	nodes, err := f.Client.CoreV1().Nodes().List(f.ctx, metav1.ListOptions{})
	f.must(err)
	return nodes.Items
}

// keeps waits until that many nodes are annotated for both autoscalers, and no other has Muster's marker.
func (f *fixture) keeps(count int) {
	f.t.Helper()
	f.eventually(func() error {
		kept := map[string]map[string]string{}
		for _, node := range f.listNodes() {
			if a := node.Annotations; a[keptMarker] != "" {
				if kept[node.Name] = a; a[doNotDisrupt] != "true" || a[scaleDownDisabled] != "true" {
					return fmt.Errorf("node %s has only the annotations %v", node.Name, a)
				}
			}
		}
		if len(kept) != count {
			return fmt.Errorf("the nodes %v are kept, want %d", slices.Sorted(maps.Keys(kept)), count)
		}
		return nil
	})
}

// daemonSet creates one whose pods ask for a CPU, and wait for a scheduler that does not run unless an option says otherwise.
func (f *fixture) daemonSet(name string, options ...podOption) *podSet {
	f.t.Helper()
	t := template(name, append([]podOption{scheduledBy("another")}, options...))
	t.Spec.RestartPolicy = v1.RestartPolicyAlways
	f.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}, spec: {selector: %s, template: %s}}`, name, f.asJSON(setSelector(name)), f.asJSON(t))
	return &podSet{fixture: f, name: name}
}
