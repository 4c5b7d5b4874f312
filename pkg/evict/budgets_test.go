package evict

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAllowsFollowsTheEvictionAPI(t *testing.T) {
	var (
		pending = v1.PodStatus{Phase: v1.PodPending}
		unready = v1.PodStatus{Phase: v1.PodRunning}
		ready   = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}

		unmet       = policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 2, CurrentHealthy: 1}}
		justMet     = policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 2, CurrentHealthy: 2}}
		oneToSpare  = policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 2, CurrentHealthy: 3, DisruptionsAllowed: 1}}
		alwaysAllow = policyv1.PodDisruptionBudget{Spec: policyv1.PodDisruptionBudgetSpec{UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)}, Status: unmet.Status}
	)
	const tooMany = "does not allow them all"
	for name, test := range map[string]struct {
		pods    []v1.PodStatus
		budgets []policyv1.PodDisruptionBudget
		refusal string
	}{
		"no budget":                           {[]v1.PodStatus{ready}, nil, ""},
		"pending pods":                        {[]v1.PodStatus{pending, pending}, []policyv1.PodDisruptionBudget{unmet}, ""},
		"a pending pod under two budgets":     {[]v1.PodStatus{pending}, []policyv1.PodDisruptionBudget{unmet, unmet}, ""},
		"a ready pod":                         {[]v1.PodStatus{ready}, []policyv1.PodDisruptionBudget{justMet}, tooMany},
		"as many ready pods as it allows":     {[]v1.PodStatus{ready, pending}, []policyv1.PodDisruptionBudget{oneToSpare}, ""},
		"more ready pods than it allows":      {[]v1.PodStatus{ready, ready}, []policyv1.PodDisruptionBudget{oneToSpare}, tooMany},
		"an unready pod while it is met":      {[]v1.PodStatus{unready}, []policyv1.PodDisruptionBudget{justMet}, ""},
		"an unready pod while it is not":      {[]v1.PodStatus{unready}, []policyv1.PodDisruptionBudget{unmet}, tooMany},
		"an unready pod that may always go":   {[]v1.PodStatus{unready}, []policyv1.PodDisruptionBudget{alwaysAllow}, ""},
		"a ready pod under two that allow it": {[]v1.PodStatus{ready}, []policyv1.PodDisruptionBudget{oneToSpare, oneToSpare}, "more than one"},
	} {
		t.Run(name, func(t *testing.T) {
			budgets := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})
			for i, budget := range test.budgets {
				budget.Name, budget.Spec.Selector = fmt.Sprint("budget-", i), &metav1.LabelSelector{}
				if err := budgets.Add(&budget); err != nil {
					t.Fatal(err)
				}
			}
			var pods []*v1.Pod
			for _, status := range test.pods {
				pods = append(pods, &v1.Pod{Status: status})
			}
			err := (&Evictor{Lister: policylisters.NewPodDisruptionBudgetLister(budgets)}).Allows(pods)
			if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("got %v, want %q", err, test.refusal)
			}
		})
	}
}
