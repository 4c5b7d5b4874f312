package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"muster.dev/muster/test/cluster"
)

var claimSpec = resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{
	Name: claimName, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: gpuDriver, Count: gpusPerNode},
}}}}

// createDeviceClass also creates the template that pods name.
func createDeviceClass(ctx context.Context, client kubernetes.Interface) error {
	if _, err := client.ResourceV1().DeviceClasses().Create(ctx, cluster.DeviceClass(gpuDriver, string(gpu)), metav1.CreateOptions{}); err != nil {
		return err
	}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: claimName}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claimSpec}}
	_, err := client.ResourceV1().ResourceClaimTemplates(namespace).Create(ctx, template, metav1.CreateOptions{})
	return err
}

// createClaim does for a new pod what the controller manager would.
func createClaim(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	owner := metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, OwnerReferences: []metav1.OwnerReference{*owner}}, Spec: claimSpec}
	if _, err := client.ResourceV1().ResourceClaims(namespace).Create(ctx, claim, metav1.CreateOptions{}); err != nil {
		return err
	}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: claimName, ResourceClaimName: &claim.Name}}
	_, err := client.CoreV1().Pods(namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
