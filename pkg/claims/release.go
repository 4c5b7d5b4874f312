package claims

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// Release gives back the devices that were allocated for a pod that did not
// start, unless another pod has reserved them. The scheduler leaves them
// allocated, where they would stay out of use for as long as the gang waits.
func Release(ctx context.Context, client kubernetes.Interface, pod *v1.Pod, name string) error {
	api := client.ResourceV1().ResourceClaims(pod.Namespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		claim, err := api.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if claim.Status.Allocation == nil || reservedForOthers(claim, sets.New(pod.UID)) {
			return nil
		}
		return Deallocate(ctx, client, claim)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func reservedForOthers(claim *resourcev1.ResourceClaim, pods sets.Set[types.UID]) bool {
	return slices.ContainsFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return !pods.Has(r.UID) })
}

// Deallocate frees the devices of a claim, unless it has changed since it was read.
func Deallocate(ctx context.Context, client kubernetes.Interface, claim *resourcev1.ResourceClaim) error {
	claim = claim.DeepCopy()
	claim.Status = resourcev1.ResourceClaimStatus{}
	_, err := client.ResourceV1().ResourceClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// Delete removes a claim that a scheduler has made for a pod's extended resources. It is not left to the
// claim controller, which keeps the finalizer for as long as the pod is pending.
func Delete(ctx context.Context, client kubernetes.Interface, claim *resourcev1.ResourceClaim) error {
	api := client.ResourceV1().ResourceClaims(claim.Namespace)
	if slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
		claim = claim.DeepCopy()
		claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(f string) bool { return f == resourcev1.Finalizer })
		if _, err := api.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if err := api.Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(claim.UID))}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
