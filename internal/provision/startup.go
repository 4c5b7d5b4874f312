package provision

import (
	"errors"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/gang"
)

// StartupPeriod is for how long after its creation a node is expected to lose its start-up taints.
const StartupPeriod = 5 * time.Minute

// startupTaints are the keys, or with a final slash the prefixes, of taints that a node has only until it is ready for pods.
var startupTaints = []string{
	v1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized", "karpenter.sh/unregistered", "readiness.k8s.io/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
}

func isStartupTaint(taint v1.Taint) bool {
	prefix, name, _ := strings.Cut(taint.Key, "/")
	// Cilium and several CSI drivers use that name.
	return name == "agent-not-ready" || slices.Contains(startupTaints, taint.Key) || slices.Contains(startupTaints, prefix+"/")
}

// IsStarting reports whether a node is new, and still has a start-up taint.
func IsStarting(node *v1.Node, now time.Time) bool {
	return now.Before(node.CreationTimestamp.Add(StartupPeriod)) && slices.ContainsFunc(node.Spec.Taints, isStartupTaint)
}

// pastStartup lets a plan count on nodes that are starting.
type pastStartup struct {
	tolerations []v1.Toleration
	// closed are the older nodes that those tolerations would open too, such as one that has failed.
	closed []int
}

func newPastStartup(nodes []*v1.Node, now time.Time) (p pastStartup) {
	for _, node := range nodes {
		for _, taint := range node.Spec.Taints {
			if IsStarting(node, now) && isStartupTaint(taint) && !p.tolerates(taint) {
				p.tolerations = append(p.tolerations, v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists})
			}
		}
	}
	for i, node := range nodes {
		if slices.ContainsFunc(node.Spec.Taints, p.tolerates) && !IsStarting(node, now) {
			p.closed = append(p.closed, i)
		}
	}
	return p
}

func (p pastStartup) tolerates(taint v1.Taint) bool {
	return slices.ContainsFunc(p.tolerations, func(t v1.Toleration) bool { return t.Key == taint.Key })
}

func (p pastStartup) tolerating(pods []*v1.Pod) []*v1.Pod {
	if len(p.tolerations) == 0 {
		return pods
	}
	copies := make([]*v1.Pod, len(pods))
	for i, pod := range pods {
		copies[i] = new(*pod)
		copies[i].Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, p.tolerations)
	}
	return copies
}

// PlanPastStartup returns a gang's plan for when new nodes have lost their start-up taints, or nil.
func PlanPastStartup(cluster preemption.Cluster, tally gang.Tally, pods []*v1.Pod, now time.Time) (plan []*v1.Pod, err error) {
	startup := newPastStartup(cluster.Nodes(), now)
	if len(startup.tolerations) == 0 {
		return nil, nil
	}
	dryRun, err := cluster.DryRunOf(tally, startup.tolerating(pods))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dryRun.Close()) }()
	if !dryRun.FitsOutside(startup.closed, nil) {
		return nil, nil
	}
	return dryRun.Plan(), nil
}
