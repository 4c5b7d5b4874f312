package sources

import (
	"errors"
	"fmt"
	"regexp"

	v1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// PodTemplate is a pod template in another project's object, which no API server has validated as a pod.
// One that cannot be read does not make the object invalid, since most gangs do not depend on it.
type PodTemplate struct {
	spec *v1.PodTemplateSpec
	err  error
}

// hugeExponent matches a JSON value such as "1e-999999999". Parsing that as a quantity would take hours.
var hugeExponent = regexp.MustCompile(`:\s*"?\s*[+-]?[\d.]*[eE][+-]?\d{4,}\s*"?\s*[,}]`)

// UnmarshalJSON implements json.Unmarshaler.
func (t *PodTemplate) UnmarshalJSON(data []byte) error {
	*t = PodTemplate{spec: &v1.PodTemplateSpec{}}
	if hugeExponent.Match(data) {
		t.err = errors.New("has a pod template with a quantity whose exponent has more than 3 digits")
	} else if err := utiljson.Unmarshal(data, t.spec); err != nil {
		t.err = fmt.Errorf("has a pod template that cannot be read: %w", err)
	}
	return nil
}

// TemplateOf wraps a template that has been built and not read.
func TemplateOf(spec *v1.PodTemplateSpec) PodTemplate { return PodTemplate{spec: spec} }

// IsSet reports whether the object has the template at all.
func (t PodTemplate) IsSet() bool { return t.spec != nil }

// Spec returns the template, which must not be changed. The error completes a sentence that starts with the object's name.
func (t PodTemplate) Spec() (*v1.PodTemplateSpec, error) {
	switch {
	case t.err != nil:
		return nil, t.err
	case t.spec == nil || len(t.spec.Spec.Containers) == 0:
		return nil, errors.New("has a pod template without containers")
	}
	return t.spec, nil
}

// Usable returns the template for a gang.Expected, or nil if there is no pod to be made of it.
func (t PodTemplate) Usable() *v1.PodTemplateSpec {
	spec, _ := t.Spec() // The operator will report it when it tries.
	return spec
}
