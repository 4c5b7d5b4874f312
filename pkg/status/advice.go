package status

import (
	"context"
	"fmt"
	"hash/fnv"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

// ReasonPlacedOneByOne is the reason of the Event for an owner that seems to have asked for a gang, and has none.
const ReasonPlacedOneByOne = "PlacedOneByOne"

// AdviseGang records the Event of an owner whose pods are placed one by one. The Event's
// name follows from the owner, so that a new leader does not record a second one.
func (w *Writer) AdviseGang(ctx context.Context, owner gang.Ref, advice string) error {
	e := event{kind: v1.EventTypeWarning, reason: ReasonPlacedOneByOne, note: advice, at: time.Now()}.about(reference(owner), w.Reporter, action)
	digest := fnv.New64a()
	fmt.Fprint(digest, owner.UID)
	e.Name = fmt.Sprintf("placed-one-by-one.%x", digest.Sum64())
	w.Lull.Await(e.EventTime.Time)
	_, err := w.Client.EventsV1().Events(owner.Namespace).Create(ctx, e, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return ignoreGone(err)
}
