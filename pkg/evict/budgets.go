package evict

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	policylisters "k8s.io/client-go/listers/policy/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/contention"
)

// Budgets is a reading of the PodDisruptionBudgets, for one decision.
type Budgets struct {
	lister      policylisters.PodDisruptionBudgetLister
	byNamespace map[string][]*budget
	names       map[*contention.Allowance]string
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector  labels.Selector
	allowance contention.Allowance
}

// Budgets begins a reading.
func (e *Evictor) Budgets() *Budgets {
	return &Budgets{lister: e.Lister, byNamespace: map[string][]*budget{}, names: map[*contention.Allowance]string{}}
}

// Of returns the budgets on which a pod's preemption would draw.
func (b *Budgets) Of(pod *v1.Pod) (allowances []*contention.Allowance) {
	for _, budget := range b.in(pod.Namespace) {
		if budget.selects(pod) && !budget.exempts(pod) {
			allowances, b.names[&budget.allowance] = append(allowances, &budget.allowance), budget.Name
		}
	}
	return allowances
}

// Name returns that of the budget for which Of has returned an allowance.
func (b *Budgets) Name(allowance *contention.Allowance) string { return b.names[allowance] }

func (b *Budgets) in(namespace string) []*budget {
	budgets, read := b.byNamespace[namespace]
	if read {
		return budgets
	}
	all, _ := b.lister.PodDisruptionBudgets(namespace).List(labels.Everything()) // A lister cannot fail.
	for _, pdb := range all {
		// The API server takes a selector that does not parse to match nothing.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budgets = append(budgets, &budget{pdb, selector, contention.Allowance{Left: int(pdb.Status.DisruptionsAllowed)}})
		}
	}
	b.byNamespace[namespace] = budgets
	return budgets
}

// refusal says why the Eviction API would not let all the pods go, or returns nil. It follows that API's rules,
// which are not those of preemption: a budget guards only pods that run, and a pod may have only one.
func (b *Budgets) refusal(pods []*v1.Pod) error {
	for _, pod := range pods {
		if ignoresBudgets(pod) {
			continue
		}
		matching := slices.DeleteFunc(slices.Clone(b.in(pod.Namespace)), func(budget *budget) bool { return !budget.selects(pod) })
		if len(matching) > 1 {
			return fmt.Errorf("pod %s has more than one PodDisruptionBudget, which the Eviction API refuses", pod.Name)
		}
		if len(matching) == 0 || !matching[0].isDrawnOnBy(pod) {
			continue
		}
		if matching[0].allowance.Left--; matching[0].allowance.Left < 0 {
			return fmt.Errorf("PodDisruptionBudget %q does not allow them all to go", matching[0].Name)
		}
	}
	return nil
}

func ignoresBudgets(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodPending || podutil.IsPodTerminal(pod) || pod.DeletionTimestamp != nil
}

func (b *budget) selects(pod *v1.Pod) bool { return b.selector.Matches(labels.Set(pod.Labels)) }

// exempts reports whether the budget has counted the pod's end already, or never guards such a pod.
func (b *budget) exempts(pod *v1.Pod) bool {
	_, counted := b.Status.DisruptedPods[pod.Name]
	return counted || !podutil.IsPodReady(pod) && ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
}

// isDrawnOnBy is for the Eviction API, which also lets an unready pod go while enough others are ready.
func (b *budget) isDrawnOnBy(pod *v1.Pod) bool {
	enoughReady := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	return !b.exempts(pod) && (podutil.IsPodReady(pod) || !enoughReady)
}
