package sources

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

// NextPod is what is known of the next pod that an owner would create.
type NextPod struct {
	// Gang is the gang that it would join. It is zero if it would join none, or that is not known.
	Gang gang.ID
	// Wants is how many pods the owner keeps at present, if Counted.
	Wants   int
	Counted bool
}

// NextPod finds the gang of an owner that may have no pod yet, such as one Job of a
// JobSet. It returns false for an owner of a known kind that is gone or cannot be read.
func (c *Chain) NextPod(owner gang.Ref) (NextPod, bool) {
	meta := metav1.ObjectMeta{Namespace: owner.Namespace, OwnerReferences: []metav1.OwnerReference{
		{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true)},
	}}
	found, err := c.findOwner(&Query{Pod: &v1.Pod{ObjectMeta: meta}, Controller: owner}, owner)
	if err != nil || found == nil {
		return NextPod{}, err == nil
	}
	var template *v1.PodTemplateSpec
	switch object := found.Object.(type) {
	case *batchv1.Job:
		template = &object.Spec.Template
	case *appsv1.StatefulSet:
		template = &object.Spec.Template
	case *appsv1.ReplicaSet:
		template = &object.Spec.Template
	default:
		return NextPod{Counted: found.Suspended}, true
	}
	next := NextPod{Counted: true}
	if !found.Suspended {
		next.Wants = found.Headcount.Now
	}
	meta.Labels, meta.Annotations = template.Labels, template.Annotations
	if r := c.Resolve(&v1.Pod{ObjectMeta: meta, Spec: template.Spec}); r.Member {
		next.Gang = r.Declaration.Gang
	}
	return next, true
}
