package sources

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources/watch"
)

// ControllerOf returns an object's controller, or zero if it has none.
func ControllerOf(object metav1.Object) gang.Ref {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return gang.Ref{}
	}
	return gang.Ref{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: object.GetNamespace(), Name: ref.Name, UID: ref.UID}
}

// PodRef returns the reference to a pod.
func PodRef(pod *v1.Pod) gang.Ref {
	return gang.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// ControllerOrSelf returns a pod's controller or, without one, the pod.
func ControllerOrSelf(pod *v1.Pod) gang.Ref {
	if controller := ControllerOf(pod); controller.UID != "" {
		return controller
	}
	return PodRef(pod)
}

// Self identifies a gang by the pod's controller or, without one, by the pod itself.
func (q *Query) Self() gang.ID {
	if q.Controller.UID != "" {
		return gang.ID{Ref: q.Controller}
	}
	return PodID(q.Pod)
}

// PodID identifies a pod as a gang of one.
func PodID(pod *v1.Pod) gang.ID { return gang.ID{Ref: PodRef(pod)} }

// ObjectName normalizes a name that a person has typed: that of an object has no spaces or capitals.
func ObjectName(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

// Named is the cache behind a NamedSource: objects of type T that pods name.
type Named[T any, P interface {
	*T
	metav1.Object
}] struct {
	*watch.Resource[T]
	Kind schema.GroupVersionKind
}

// Serves implements NamedSource.
func (n Named[T, P]) Serves(object gang.Ref) bool {
	return Is(object, n.served())
}

func (n Named[T, P]) served() schema.GroupVersionKind {
	return n.Kind.GroupKind().WithVersion(n.Version())
}

// Live implements NamedSource.
func (n Named[T, P]) Live(ctx context.Context, object gang.Ref) (watch.Revision, error) {
	return n.Resource.Live(ctx, object.Namespace, object.Name)
}

// Find returns the object that the pod names, and the revision that was read.
// That has the object's name even if there is an error.
func (n Named[T, P]) Find(q *Query, name string) (P, gang.ObjectRevision, error) {
	rev := gang.ObjectRevision{Ref: gang.Ref{APIVersion: n.served().GroupVersion().String(), Kind: n.Kind.Kind, Namespace: q.Pod.Namespace, Name: name}}
	if tooLong(name) {
		return nil, rev, fmt.Errorf("%s %.63q %w: its name has more than %d characters", rev.Kind, name, watch.ErrInvalid, gang.MaxValueLength)
	}
	q.DependOn(n.Key(rev.Namespace, name))
	found, revision, err := n.Get(rev.Namespace, name)
	if err != nil {
		return nil, rev, fmt.Errorf("%s %q %w", rev.Kind, name, err)
	}
	object := P(found)
	if q.belongsToAnother(object, rev.Ref) {
		return nil, rev, fmt.Errorf("%s %q was made for another generation of pods; its successor does not exist", rev.Kind, name)
	}
	rev.UID, rev.Revision = object.GetUID(), string(revision)
	return object, rev, nil
}

// belongsToAnother reports whether the pod belongs to an earlier or a later object
// of the same name.
func (q *Query) belongsToAnother(object metav1.Object, ref gang.Ref) bool {
	// Muster binds no pod before the object that it names exists, so this one was bound for an earlier object.
	_, scheduled := podutil.GetPodCondition(&q.Pod.Status, v1.PodScheduled)
	if q.Ours && scheduled != nil && scheduled.Status == v1.ConditionTrue &&
		scheduled.LastTransitionTime.Time.Before(object.GetCreationTimestamp().Time) {
		return true
	}
	ref.UID = object.GetUID()
	controller := ControllerOf(object)
	for _, owner := range q.Pod.OwnerReferences {
		for _, known := range []gang.Ref{ref, controller} {
			if owner.Kind == known.Kind && owner.Name == known.Name && owner.APIVersion == known.APIVersion && owner.UID != known.UID {
				return true
			}
		}
	}
	return false
}
