package autoscaler

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

var errOverQuota = errors.New("the pods that are still to be made would exceed ResourceQuota")

// checkQuotas keeps a tenant from renting, through placeholders in another namespace, nodes for pods that its own would refuse.
// It passes over a quota with scopes, which may not apply to them.
func (p *Placeholders) checkQuotas(ctx context.Context, namespace string, expected v1.ResourceList) error {
	if len(expected) == 0 {
		return nil
	}
	quotas, err := p.client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	requested := v1.ResourceList{}
	for name, amount := range expected {
		requested[name], requested[v1.DefaultResourceRequestsPrefix+name] = amount, amount
	}
	for _, q := range quotas.Items {
		total := quota.Mask(quota.Add(q.Status.Used, requested), quota.ResourceNames(requested))
		if fits, _ := quota.LessThanOrEqual(total, q.Spec.Hard); !fits && len(q.Spec.Scopes) == 0 && q.Spec.ScopeSelector == nil {
			return fmt.Errorf("%w %q", errOverQuota, q.Name)
		}
	}
	return nil
}
