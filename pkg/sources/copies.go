package sources

import (
	"bytes"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// keyOrigin is where the keys come from that an operator writes on an object that it makes.
type keyOrigin int

const (
	// ownKeys are meant for that object, such as those of one Job template of a JobSet.
	ownKeys keyOrigin = iota
	// copiedKeys are what the operator's own object had at the time. They are ignored, so that
	// the user can still correct or remove a key there.
	copiedKeys
	// defaultKeys come from a template that many workloads share, and yield to those of the operator's own object.
	defaultKeys
)

// keyOrigins is by the kind of the object that the user writes.
var keyOrigins = map[schema.GroupKind]keyOrigin{
	{Group: "leaderworkerset.x-k8s.io", Kind: "LeaderWorkerSet"}: copiedKeys,
	{Group: "ray.io", Kind: "RayJob"}:                            copiedKeys,
	{Group: "ray.io", Kind: "RayService"}:                        copiedKeys,
	{Group: "trainer.kubeflow.org", Kind: "TrainJob"}:            defaultKeys,
}

func (o *Owner) keyOrigin() keyOrigin {
	if o.Above == nil {
		return ownKeys
	}
	return keyOrigins[schema.FromAPIVersionAndKind(o.Above.APIVersion, o.Above.Kind).GroupKind()]
}

// editedKeys returns the keys that someone other than its operator has put on an object. The operator is the
// field manager that has written the object's owner references.
func editedKeys(object metav1.Object) metav1.Object {
	edited := &metav1.ObjectMeta{}
	for key, value := range musterKeys(object) {
		byUser := func(m metav1.ManagedFieldsEntry) bool { return manages(m, key) && !manages(m, "ownerReferences") }
		if !slices.ContainsFunc(object.GetManagedFields(), byUser) {
			continue
		}
		if label, isLabel := object.GetLabels()[key]; isLabel && label == value {
			metav1.SetMetaDataLabel(edited, key, value)
		} else {
			metav1.SetMetaDataAnnotation(edited, key, value)
		}
	}
	return edited
}

// manages searches the text, since it is asked for each key of each pod.
func manages(m metav1.ManagedFieldsEntry, field string) bool {
	return m.FieldsV1 != nil && bytes.Contains(m.FieldsV1.GetRawBytes(), []byte(strconv.Quote("f:"+field)))
}
