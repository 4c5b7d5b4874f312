package sources

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources/watch"
)

// Custom is an OwnerSource for a custom resource, which is read into a small type of
// our own. By itself it declares no gang, but Muster's keys on the object apply to its pods.
type Custom[T any, P CustomObject[T]] struct {
	*watch.Resource[T]
	Kind schema.GroupVersionKind
	// Optional is set for a kind that the role of an earlier release may not read. Its objects are then unknown owners.
	Optional bool
}

// CustomObject is a pointer to the type that a custom resource is read into.
type CustomObject[T any] interface {
	*T
	metav1.Object
	// Describe says what the object means as an owner.
	Describe() Owner
}

// NewCustom starts to watch a kind, once it is installed.
func NewCustom[T any, P CustomObject[T]](ctx context.Context, env Env, kind schema.GroupVersionKind, resource string) Custom[T, P] {
	return Custom[T, P]{Kind: kind, Resource: watch.Start[T](ctx, env.Dynamic, kind.GroupVersion().WithResource(resource), env.Changed)}
}

// Declare implements Source.
func (Custom[T, P]) Declare(*Query) Answer { return Pass() }

// Owner implements OwnerSource. One kind may be served in versions that have
// nothing in common, so only the watched one is known.
func (c Custom[T, P]) Owner(q *Query, controller gang.Ref) (*Owner, error) {
	if !Is(controller, c.Kind) {
		return nil, nil
	}
	q.DependOn(c.Key(controller.Namespace, controller.Name))
	object, _, err := c.Get(controller.Namespace, controller.Name)
	if c.Optional && apierrors.IsForbidden(err) {
		return nil, nil
	}
	// An owner that is being deleted may still make pods, to clean up after it.
	if err != nil && !errors.Is(err, watch.ErrDeleting) {
		return nil, err
	}
	owner := P(object).Describe()
	owner.Object = P(object)
	return &owner, nil
}

// MetadataOnly is a custom resource that makes other owners. Only its labels and annotations are read.
type MetadataOnly struct {
	metav1.ObjectMeta `json:"metadata"`
}

// Describe implements CustomObject.
func (*MetadataOnly) Describe() Owner { return Owner{} }
