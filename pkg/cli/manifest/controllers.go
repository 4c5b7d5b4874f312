package manifest

import (
	"errors"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

// runController makes what the controller of a built-in object would make first.
func (e *expander) runController(o object) error {
	switch o := o.(type) {
	case *batchv1.CronJob:
		return e.create(&batchv1.Job{ObjectMeta: childOf(o, o.Name, o.Spec.JobTemplate.ObjectMeta), Spec: o.Spec.JobTemplate.Spec})
	case *batchv1.Job:
		return e.createJobPods(o)
	case *appsv1.Deployment:
		template := o.Spec.Template.DeepCopy()
		template.Labels = labels.Merge(template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "new"})
		return e.create(&appsv1.ReplicaSet{
			ObjectMeta: childOf(o, o.Name+"-new", metav1.ObjectMeta{Labels: template.Labels, Annotations: o.Annotations}),
			Spec:       appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas, Selector: o.Spec.Selector, Template: *template},
		})
	case *appsv1.ReplicaSet:
		return e.makePods(o, o.Name, int(*o.Spec.Replicas), &o.Spec.Template, nil)
	case *appsv1.StatefulSet:
		return e.createStatefulSetPods(o)
	case *appsv1.DaemonSet, *v1.ReplicationController:
		e.notef("%s is left out: its pods form no gang", mention(o))
	}
	return nil
}

func (e *expander) createJobPods(job *batchv1.Job) error {
	if job.Spec.Scheduling != nil {
		return errors.New("cannot tell which PodGroup the Job controller makes of spec.scheduling; check it with the muster.dev keys instead")
	}
	count := min(*job.Spec.Parallelism, ptr.Deref(job.Spec.Completions, *job.Spec.Parallelism))
	return e.makePods(job, job.Name, int(count), &job.Spec.Template, func(i int, pod *v1.Pod) {
		pod.Labels[batchv1.JobNameLabel], pod.Labels["job-name"] = job.Name, job.Name
		pod.Labels[batchv1.ControllerUidLabel], pod.Labels["controller-uid"] = string(job.UID), string(job.UID)
		if *job.Spec.CompletionMode == batchv1.IndexedCompletion {
			pod.Labels[batchv1.JobCompletionIndexAnnotation], pod.Annotations[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(i), strconv.Itoa(i)
		}
	})
}

func (e *expander) createStatefulSetPods(set *appsv1.StatefulSet) error {
	var claims []*v1.PersistentVolumeClaim
	err := e.makePods(set, set.Name, int(*set.Spec.Replicas), &set.Spec.Template, func(i int, pod *v1.Pod) {
		ordinal := strconv.Itoa(i + int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start))
		pod.Name = set.Name + "-" + ordinal
		pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, ordinal
		for _, template := range set.Spec.VolumeClaimTemplates {
			claim := template.DeepCopy()
			claim.Namespace, claim.Name = set.Namespace, template.Name+"-"+pod.Name
			claims = append(claims, claim)
			pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: template.Name, VolumeSource: v1.VolumeSource{
				PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
	})
	for _, claim := range claims {
		err = errors.Join(err, e.create(claim))
	}
	return err
}

// makePods creates pods named prefix-0, prefix-1 and so on, each after adjust has seen it.
func (e *expander) makePods(owner object, prefix string, count int, template *v1.PodTemplateSpec, adjust func(i int, pod *v1.Pod)) error {
	switch {
	case count < 0 || count > gang.MaxMinimum-len(e.Pods):
		return fmt.Errorf("asks for %d pods; a manifest may have from 0 to %d in all", count, gang.MaxMinimum)
	case len(template.Spec.Containers) == 0:
		return errors.New("has a pod template without containers")
	}
	for i := range count {
		pod := &v1.Pod{ObjectMeta: childOf(owner, fmt.Sprintf("%s-%d", prefix, i), template.ObjectMeta), Spec: *template.Spec.DeepCopy()}
		if adjust != nil {
			adjust(i, pod)
		}
		if err := e.create(pod); err != nil {
			return err
		}
	}
	return nil
}

// childOf returns metadata with its own copies of a template's labels and annotations.
func childOf(owner object, name string, template metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name,
		Labels: labels.Merge(template.Labels, nil), Annotations: labels.Merge(template.Annotations, nil),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, kindOf(owner))},
	}
}
