package sources

import (
	"context"
	"errors"
	"fmt"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources/watch"
)

// maxOwners is the longest chain of known owners. It also ends a cycle.
const maxOwners = 8

// Owner is the controller of a pod, or of another Owner.
type Owner struct {
	gang.Ref
	Object metav1.Object
	// Above is the owner's own controller, if a source knows its kind.
	Above *Owner

	// Headcount is how many pods the owner keeps. Those of the owners below it do not count.
	Headcount gang.Replicas
	// Tenure says whether the owner replaces a pod that is lost, and Lifespan by when it ends its pods.
	Tenure   gang.RestartInfo
	Lifespan gang.Lifespan
	// Suspended is set when the owner wants no pods at present.
	Suspended bool
	// Outdated is set when the owner is about to replace the pod with a newer revision.
	Outdated bool
	// Template, unless nil, is the owner's current pod template, and is set for a pod of an earlier
	// revision. Keys are then read from it, so that old and new pods agree on their gang.
	Template metav1.Object
	// Echo is set if the owner's keys are to be ignored, since they are copies of those of
	// its own owner. A ReplicaSet keeps such a copy after the Deployment has dropped the key.
	Echo bool
	// HasPolicy is set when the owner's own spec asks for a native scheduling policy.
	HasPolicy bool
	// SizesGroup is set when that policy is a gang whose minimum is left to the owner.
	SizesGroup bool
}

// Owners yields the pod's known owners, from its controller outwards.
func (q *Query) Owners() iter.Seq[*Owner] {
	return func(yield func(*Owner) bool) {
		for o := q.Owner; o != nil && yield(o); {
			o = o.Above
		}
	}
}

// OwnerOf returns the pod's innermost owner of type T, and the object itself.
func OwnerOf[T metav1.Object](q *Query) (_ *Owner, object T) {
	for o := range q.Owners() {
		if object, ok := o.Object.(T); ok {
			return o, object
		}
	}
	return nil, object
}

// Is reports whether a reference is to an object of a kind.
func Is(ref gang.Ref, kind schema.GroupVersionKind) bool {
	return ref.Kind == kind.Kind && ref.APIVersion == kind.GroupVersion().String()
}

// findOwners follows the pod's controllers for as long as a source knows them.
func (c *Chain) findOwners(q *Query) error {
	next, ref := &q.Owner, q.Controller
	for range maxOwners + 1 {
		owner, err := c.findOwner(q, ref)
		if err != nil {
			return fmt.Errorf("%s %.253q %w", ref.Kind, ref.Name, err)
		}
		if owner == nil {
			return nil
		}
		*next, next, ref = owner, &owner.Above, ControllerOf(owner.Object)
	}
	return fmt.Errorf("%s %q %w: the pod's owners are nested more than %d deep, or form a cycle", q.Owner.Kind, q.Owner.Name, watch.ErrInvalid, maxOwners)
}

func (c *Chain) findOwner(q *Query, ref gang.Ref) (*Owner, error) {
	for _, source := range c.sources {
		owners, ok := source.(OwnerSource)
		if !ok || ref.UID == "" {
			continue
		}
		owner, err := owners.Owner(q, ref)
		switch {
		case err != nil:
			return nil, err
		case owner == nil:
			continue
		case owner.Ref == gang.Ref{}:
			owner.Ref = ref
		}
		if owner.Object.GetUID() != owner.UID {
			return nil, errors.New("is not the one that made this pod, but another of the same name")
		}
		if owner.Headcount.Full > 0 && owner.Headcount.Owner == "" {
			owner.Headcount.Owner = owner.UID
		}
		return owner, nil
	}
	return nil, nil
}

// Lookup reads an owner through a typed lister.
func Lookup[T any](q *Query, resource schema.GroupResource, ref gang.Ref, get func(name string) (T, error)) (T, error) {
	q.DependOn(watch.KeyOf(resource, ref.Namespace, ref.Name))
	object, err := get(ref.Name)
	if err != nil {
		err = watch.ErrNotFound // A lister has no other error.
	}
	return object, err
}

// OwnersOnly makes a source declare no gang, but still describe its objects as
// owners: other kinds reach their pods through them.
func OwnersOnly(factory Factory) Factory {
	return func(ctx context.Context, env Env) (Source, error) {
		source, err := factory(ctx, env)
		if err != nil {
			return nil, err
		}
		return ownersOnly{source.(OwnerSource)}, nil
	}
}

type ownersOnly struct{ OwnerSource }

func (ownersOnly) Declare(*Query) Answer { return Pass() }
