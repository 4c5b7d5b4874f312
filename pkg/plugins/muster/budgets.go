package muster

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/pkg/apis/config"
)

// watchBudgets wakes the gangs that strict disruption budgets keep from preempting, when one may allow more.
func (e *Engine) watchBudgets() error {
	if e.config.Args.Preemption.DisruptionBudgets != config.BudgetsStrict {
		return nil
	}
	_, err := e.config.Informers.Policy().V1().PodDisruptionBudgets().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(oldObject, newObject any) {
			old, budget := oldObject.(*policyv1.PodDisruptionBudget), newObject.(*policyv1.PodDisruptionBudget)
			if budget.Generation != old.Generation || budget.Status.DisruptionsAllowed > old.Status.DisruptionsAllowed || budget.Status.ExpectedPods < old.Status.ExpectedPods {
				e.coordinator.BudgetsChanged()
			}
		},
		DeleteFunc: func(any) { e.coordinator.BudgetsChanged() },
	})
	return err
}
