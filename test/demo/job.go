package main

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/test/demo/democluster"
)

// A job is a training run whose pods are of use only together.
type job struct {
	name string
	size int
}

// manifest is a plain Job: the scheduler's name is all that Muster needs.
func (j job) manifest(scheduler string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: j.name},
		Spec: batchv1.JobSpec{
			Parallelism: new(int32(j.size)),
			Completions: new(int32(j.size)),
			Template: corev1.PodTemplateSpec{
				Spec: corev1.PodSpec{
					SchedulerName: scheduler,
					RestartPolicy: corev1.RestartPolicyNever,
					Containers: []corev1.Container{{
						Name:  "trainer",
						Image: "trainer",
						Resources: corev1.ResourceRequirements{
							Limits: corev1.ResourceList{democluster.GPU: resource.MustParse("1")},
						},
					}},
				},
			},
		},
	}
}

func (j job) owns(pod *corev1.Pod) bool {
	return pod.Labels[batchv1.JobNameLabel] == j.name
}

// A tally counts the pods of a Job by state.
type tally struct {
	running, succeeded int
	unschedulable      int // Tried by the scheduler, and left without a node.
	other              int // On the way to one of those states.
}

func count(pods []corev1.Pod) tally {
	var t tally
	for _, pod := range pods {
		switch {
		case pod.Status.Phase == corev1.PodRunning:
			t.running++
		case pod.Status.Phase == corev1.PodSucceeded:
			t.succeeded++
		case isUnschedulable(&pod):
			t.unschedulable++
		default:
			t.other++
		}
	}
	return t
}

func isUnschedulable(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Status == corev1.ConditionFalse && condition.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}
