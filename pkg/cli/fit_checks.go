package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/cli-runtime/pkg/resource"

	"muster.dev/muster/internal/fieldtype"
)

// checkKind refuses a kind in lower case, in the API server's words. Discovery finds a resource for it, but nothing can decode it.
func checkKind(mapper meta.RESTMapper, info *resource.Info) error {
	given := info.Object.GetObjectKind().GroupVersionKind()
	served, err := mapper.KindFor(info.Mapping.Resource)
	if err != nil || served.Kind == given.Kind {
		return err
	}
	return fmt.Errorf("%s in version %q cannot be handled as a %s: no kind %q is registered for version %q", given.Kind, given.Version, served.Kind, given.Kind, given.GroupVersion())
}

// metadataCheck finds values of the wrong type, such as a number as a label's value, in the metadata of objects and of their templates.
// It keeps its error, since the builder would add advice about a flag that this command does not have.
type metadataCheck struct{ err error }

// ValidateBytes implements resource.ContentValidator.
func (c *metadataCheck) ValidateBytes(data []byte) error {
	var document any
	_ = json.Unmarshal(data, &document) // The builder reports what it cannot parse.
	c.walk(nil, document)
	return nil
}

func (c *metadataCheck) walk(path *fieldpath.Path, value any) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			c.walk(path.Index(i), item)
		}
	case map[string]any:
		// Some kinds use the name for fields of their own.
		isObjectOrTemplate := value["kind"] != nil || value["spec"] != nil
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if fields, isMap := value[key].(map[string]any); isMap && key == "metadata" && isObjectOrTemplate {
				c.err = errors.Join(c.err, fieldtype.Checker{}.Check(path.Child(key), fields, reflect.TypeFor[metav1.ObjectMeta]()))
			} else {
				c.walk(path.Child(key), value[key])
			}
		}
	}
}
