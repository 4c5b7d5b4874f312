// Package fieldtype tells a user which field of a document has a value of the wrong type, and what the field takes.
// A JSON decoder's own errors speak of Go's types, and leave out map keys and list indexes.
package fieldtype

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Checker compares decoded JSON with the Go type that it is meant for.
type Checker struct {
	// Choices, unless nil, returns the values that a string field allows, or nil if it allows any.
	Choices func(*field.Path) []string
}

// Check returns an error for each value that does not fit. It ignores unknown fields. The path may be nil.
func (c Checker) Check(path *field.Path, value any, into reflect.Type) error {
	for into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	fields, isObject := value.(map[string]any)
	items, isList := value.([]any)
	var errs []error
	switch decodesItself := reflect.PointerTo(into).Implements(reflect.TypeFor[json.Unmarshaler]()); {
	case !decodesItself && isObject && into.Kind() == reflect.Struct:
		for f := range into.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name == "" && f.Anonymous {
				errs = append(errs, c.Check(path, value, f.Type))
			} else if child, set := fields[name]; set {
				errs = append(errs, c.Check(path.Child(name), child, f.Type))
			}
		}
	case !decodesItself && isObject && into.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			errs = append(errs, c.Check(path.Key(key), fields[key], into.Elem()))
		}
	case !decodesItself && isList && into.Kind() == reflect.Slice:
		for i, item := range items {
			errs = append(errs, c.Check(path.Index(i), item, into.Elem()))
		}
	default:
		if data, err := json.Marshal(value); err == nil && json.Unmarshal(data, reflect.New(into).Interface()) != nil {
			noun, allowed := c.describe(path, value, into)
			return fmt.Errorf("%s: invalid %s %.60s: it must be %s", path, noun, data, allowed)
		}
	}
	return errors.Join(errs...)
}

func (c Checker) describe(path *field.Path, value any, into reflect.Type) (noun, allowed string) {
	switch into {
	case reflect.TypeFor[metav1.Duration]():
		return "duration", "a number with a unit, such as 90s, 5m or 1h30m"
	case reflect.TypeFor[resource.Quantity]():
		return "quantity", "a number, with or without a suffix, such as 2, 500m or 4Gi"
	case reflect.TypeFor[intstr.IntOrString]():
		return "value", "a whole number or a string"
	case reflect.TypeFor[metav1.Time]():
		return "time", "a time such as 2026-01-31T12:00:00Z"
	}
	switch into.Kind() {
	case reflect.String:
		return "value", c.describeString(path, value)
	case reflect.Bool:
		return "value", "true or false, without quotes"
	case reflect.Slice:
		return "value", "a list"
	case reflect.Struct, reflect.Map:
		return "value", "a map of keys and values"
	case reflect.Float32, reflect.Float64:
		return "value", "a number, without quotes"
	}
	return "value", fmt.Sprintf("a whole number of at most %d bits, without quotes", into.Bits())
}

func (c Checker) describeString(path *field.Path, value any) string {
	allowed := "a string, so put it in quotes"
	if c.Choices != nil && c.Choices(path) != nil {
		allowed = "one of " + strings.Join(c.Choices(path), ", ")
	}
	if _, isBool := value.(bool); isBool {
		allowed += " (YAML reads on, off, yes and no as true and false)"
	}
	return allowed
}
