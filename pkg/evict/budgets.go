package evict

import (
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

// Of returns the budgets on which a pod's eviction would draw.
func (b *Budgets) Of(pod *v1.Pod) (allowances []*contention.Allowance) {
	for _, budget := range b.in(pod.Namespace) {
		_, drawn := budget.Status.DisruptedPods[pod.Name]
		exempt := !podutil.IsPodReady(pod) && ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		if !drawn && !exempt && budget.selector.Matches(labels.Set(pod.Labels)) {
			allowances = append(allowances, &budget.allowance)
		}
	}
	return allowances
}

func (b *Budgets) in(namespace string) []*budget {
	budgets, read := b.byNamespace[namespace]
	if read {
		return budgets
	}
	all, _ := b.lister.PodDisruptionBudgets(namespace).List(labels.Everything()) // A lister cannot fail.
	for _, pdb := range all {
		// The API server takes a selector that does not parse to match nothing.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budget := &budget{pdb, selector, contention.Allowance{Left: int(pdb.Status.DisruptionsAllowed)}}
			budgets, b.names[&budget.allowance] = append(budgets, budget), pdb.Name
		}
	}
	b.byNamespace[namespace] = budgets
	return budgets
}

// exceeded returns the name of a budget that does not allow all the pods to go, or "".
func (b *Budgets) exceeded(pods []*v1.Pod) string {
	for _, pod := range pods {
		for _, allowance := range b.Of(pod) {
			allowance.Left--
			if allowance.Left < 0 {
				return b.names[allowance]
			}
		}
	}
	return ""
}
