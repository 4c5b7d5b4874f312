package whatif

import (
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/gang"
)

// adviseOptOut adds to the wait of a gang whose pods could run one by one on the present nodes, but never all at once.
func (m *model) adviseOptOut(wait gang.Wait, tally gang.Tally) gang.Wait {
	if wait.Reason != gang.NoRoom || len(m.shapes) > 1 || m.devices != nil {
		return wait
	}
	s := m.shapes[0]
	advice := tally.Declaration.OptOutAdvice(s.pods[0])
	if advice == "" {
		return wait
	}
	size := int64(tally.Goal.Have + tally.Goal.Least())
	if slots := m.slotsOnEmptyNodes(s, size); slots == 0 || slots >= size {
		return wait
	}
	return wait.Noting("it would not fit even on empty nodes").Noting(advice)
}

// slotsOnEmptyNodes counts how many pods of a shape the resources of its nodes are enough for. It may stop at a limit.
func (m *model) slotsOnEmptyNodes(s *shape, limit int64) (slots int64) {
	pod, asked := s.pods[0], s.info.CalculateResource().Resource
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	for _, node := range m.all {
		if matches, _ := required.Match(node.Node()); matches && !keepsOutForGood(node.Node(), pod) {
			if slots += slotsIn(node.GetAllocatable(), asked); slots >= limit {
				break
			}
		}
	}
	return slots
}

func slotsIn(allocatable, asked fwk.Resource) int64 {
	slots := int64(allocatable.GetAllowedPodNumber())
	limit := func(has, needs int64) {
		if needs > 0 {
			slots = min(slots, has/needs)
		}
	}
	limit(allocatable.GetMilliCPU(), asked.GetMilliCPU())
	limit(allocatable.GetMemory(), asked.GetMemory())
	for name, amount := range asked.GetScalarResources() {
		limit(allocatable.GetScalarResources()[name], amount)
	}
	return slots
}

// keepsOutForGood ignores the taints with which Kubernetes marks a passing condition of a node.
func keepsOutForGood(node *v1.Node, pod *v1.Pod) bool {
	_, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, func(taint *v1.Taint) bool {
		return taint.Effect != v1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}, false)
	return found
}
