// Package manifest simulates the API server and the controllers for objects that have
// not been submitted: it tells which pods, and which owners and claims, would come of them.
package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"
	schedulingdefaults "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	"sigs.k8s.io/json"

	"muster.dev/muster/internal/fieldtype"
)

// scheme has the built-in kinds, with the API server's defaults for those that bear on a plan.
var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientscheme.AddToScheme(s), coredefaults.RegisterDefaults(s), appsdefaults.RegisterDefaults(s), batchdefaults.RegisterDefaults(s),
		resourcedefaults.RegisterDefaults(s), schedulingdefaults.RegisterDefaults(s), storagedefaults.RegisterDefaults(s)))
	return s
}()

// Expansion is what would exist once a manifest is applied.
type Expansion struct {
	// Objects are all but the pods.
	Objects []*unstructured.Unstructured
	Pods    []*v1.Pod
	// Notes tell of what was left out or assumed.
	Notes []string
}

type object interface {
	metav1.Object
	runtime.Object
}

type expander struct {
	Expansion
	ctx    context.Context
	client kubernetes.Interface
	now    metav1.Time
	// builtin are the Objects that have a Go type.
	builtin []object
}

// Expand takes objects that have their namespaces. It only reads from the cluster.
func Expand(ctx context.Context, client kubernetes.Interface, objects []*unstructured.Unstructured) (Expansion, error) {
	e := &expander{ctx: ctx, client: client, now: metav1.Now()}
	seen := map[string]bool{}
	for _, u := range objects {
		key := fmt.Sprint(u.GroupVersionKind().GroupKind(), "/", u.GetNamespace(), "/", u.GetName())
		if seen[key] {
			return Expansion{}, fmt.Errorf("%s is given twice", mention(u))
		}
		seen[key] = u.GetName() != "" // Generated names never clash.
		u.SetName(cmp.Or(u.GetName(), strings.TrimSuffix(u.GetGenerateName(), "-")))
		if u.GetName() == "" {
			return Expansion{}, fmt.Errorf("a %s has no name", u.GetKind())
		}
		before := len(e.Pods)
		if err := e.submit(u); err != nil {
			return Expansion{}, fmt.Errorf("%s: %w", mention(u), err)
		}
		// Other kinds have other rules for their names.
		if faults := validation.IsDNS1123Subdomain(u.GetName()); len(faults) > 0 && (len(e.Pods) > before || u.GetKind() == "PodGroup") {
			return Expansion{}, fmt.Errorf("%q is no name for a %s: %s", u.GetName(), u.GetKind(), faults[0])
		}
	}
	if err := e.admit(); err != nil {
		return Expansion{}, err
	}
	for _, o := range e.builtin {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil {
			return Expansion{}, err
		}
		e.Objects = append(e.Objects, &unstructured.Unstructured{Object: fields})
	}
	return e.Expansion, nil
}

func (e *expander) submit(u *unstructured.Unstructured) error {
	// What was saved from a cluster counts as new.
	delete(u.Object, "status")
	for _, path := range [][]string{{"spec", "suspend"}, {"spec", "runPolicy", "suspend"}} {
		if suspended, _, _ := unstructured.NestedBool(u.Object, path...); suspended {
			unstructured.RemoveNestedField(u.Object, path...)
			e.notef("%s is suspended; this is for when it is resumed", mention(u))
		}
	}
	typed, err := scheme.New(u.GroupVersionKind())
	builtin, ok := typed.(object)
	if err != nil || !ok {
		return e.createCustom(u)
	}
	if unknown, err := decode(u, builtin); err != nil || len(unknown) > 0 {
		return errors.Join(append(unknown, err)...)
	}
	builtin.SetOwnerReferences(nil)
	return e.create(builtin)
}

// decode goes by way of JSON, whose errors name the field.
func decode(u *unstructured.Unstructured, into any) (unknownFields []error, err error) {
	data, err := u.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if unknownFields, err = json.UnmarshalStrict(data, into); err != nil {
		err = cmp.Or(fieldtype.Checker{}.Check(nil, u.Object, reflect.TypeOf(into)), err)
	}
	return unknownFields, err
}

// create stores a built-in object, and simulates its controller.
func (e *expander) create(o object) error {
	kinds, _, err := scheme.ObjectKinds(o)
	if err != nil {
		return err
	}
	o.GetObjectKind().SetGroupVersionKind(kinds[0])
	scheme.Default(o)
	e.setServerFields(o)
	if pod, ok := o.(*v1.Pod); ok {
		pod.Status.Phase = v1.PodPending
		e.Pods = append(e.Pods, pod)
		return nil
	}
	e.builtin = append(e.builtin, o)
	return e.runController(o)
}

func (e *expander) setServerFields(o metav1.Object) {
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(e.now)
	o.SetGeneration(1)
	o.SetResourceVersion("1")
}

func (e *expander) notef(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func mention(o object) string {
	return strings.ToLower(kindOf(o).Kind) + "/" + o.GetName()
}

func kindOf(o object) schema.GroupVersionKind { return o.GetObjectKind().GroupVersionKind() }
