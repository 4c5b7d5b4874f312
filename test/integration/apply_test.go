package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

var noFinalizers = []byte(`{"metadata":{"finalizers":null}}`)

// decode returns the objects of a manifest, with the items of a List in its place.
func (f *fixture) decode(manifest string) (objects []*unstructured.Unstructured) {
	f.t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		f.must(err)
		switch {
		case object.IsList():
			list, err := object.ToList()
			f.must(err)
			for i := range list.Items {
				objects = append(objects, &list.Items[i])
			}
		case object.Object != nil:
			objects = append(objects, object)
		}
	}
}

// apply creates the objects of a manifest, which is a format for fmt.Sprintf, or merges them into those
// that exist. It does not run "kubectl apply", which takes more CPU than most tests do.
// Cluster-wide objects that could change where the next test's pods go are deleted when the test ends.
func (f *fixture) apply(manifest string, args ...any) {
	f.t.Helper()
	for _, object := range f.decode(fmt.Sprintf(manifest, args...)) {
		client := f.clientFor(object)
		_, err := client.Create(f.ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsAlreadyExists(err) {
			patch, err := object.MarshalJSON()
			f.must(err)
			_, err = client.Patch(f.ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
			f.must(err)
			continue
		}
		f.must(err)
		switch object.GetKind() {
		case "StorageClass", "PersistentVolume", "DeviceClass", "ResourceSlice":
			f.t.Cleanup(func() { f.forceDelete(client, object.GetName()) })
		}
	}
}

func (f *fixture) asJSON(value any) []byte {
	f.t.Helper()
	encoded, err := json.Marshal(value)
	f.must(err)
	return encoded
}

func (f *fixture) clientFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	f.t.Helper()
	var mapping *meta.RESTMapping
	f.eventually(func() (err error) {
		kind := object.GroupVersionKind()
		if mapping, err = f.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			f.mapper.Reset() // Its CRD may be new.
		}
		return err
	})
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return f.dynamic.Resource(mapping.Resource)
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(f.namespace)
	}
	return f.dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace())
}

// forceDelete deletes an object whatever its finalizers.
func (f *fixture) forceDelete(client dynamic.ResourceInterface, name string) {
	f.t.Helper()
	err := client.Delete(f.ctx, name, metav1.DeleteOptions{})
	if err == nil {
		_, err = client.Patch(f.ctx, name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
	}
	if !apierrors.IsNotFound(err) {
		f.must(err)
	}
}
