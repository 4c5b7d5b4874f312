package sources

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

// Invalid turns the error of a bad key or value into a wait.
func Invalid(err error) gang.Wait {
	return gang.Wait{Reason: gang.InvalidValue, Cause: err.Error()}
}

// Value reads a key as a label or an annotation, on the pod or else on its
// nearest owner that has it other than as an operator's copy. The key's
// letter case and spaces around the value do not matter. A key that is not set gives "".
func (q *Query) Value(key string) (string, error) {
	for _, object := range q.keyObjects() {
		if value, err := ValueOn(object, key); value != "" || err != nil {
			return value, err
		}
	}
	return "", nil
}

// ValueOn is like Query.Value, for one object of any kind.
func ValueOn(object metav1.Object, key string) (string, error) {
	var values []string
	for k, v := range musterKeys(object) {
		if strings.EqualFold(k, key) {
			values = append(values, strings.TrimSpace(v))
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	switch {
	case len(values) == 0:
		return "", nil
	case len(values) > 1:
		return "", fmt.Errorf("%s is both %.63q and %.63q; give it once, as a label or as an annotation", key, values[0], values[1])
	case values[0] == "" || tooLong(values[0]):
		return "", fmt.Errorf("%s is %.63q; it must have 1 to %d characters", key, values[0], gang.MaxValueLength)
	}
	return values[0], nil
}

// MinCount reads the minimum that the pod or its owner asks for.
func (q *Query) MinCount() (gang.Minimum, error) { return q.minimum(gang.KeyMinCount, 1) }

func (q *Query) minimum(key string, lowest int) (gang.Minimum, error) {
	value, err := q.Value(key)
	if err != nil || value == "" {
		return gang.Unstated, err
	}
	if strings.EqualFold(value, gang.All.String()) && q.Owner != nil {
		return gang.All, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < lowest || n > gang.MaxMinimum {
		return gang.Unstated, fmt.Errorf(`%s is %.63q; it must be a whole number from %d to %d, or "all" where an owner gives the size`,
			key, value, lowest, gang.MaxMinimum)
	}
	return gang.Minimum(n), nil
}

// checkKeys refuses a misspelt key, which would otherwise place a member alone.
func (q *Query) checkKeys() error {
	var unknown []string
	for _, object := range q.keyObjects() {
		for key := range musterKeys(object) {
			if !slices.Contains(gang.Keys, strings.ToLower(key)) {
				unknown = append(unknown, key)
			}
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("%.253s is not a known key; the keys are %s", slices.Min(unknown), strings.Join(gang.Keys, ", "))
}

// keyObjects returns the objects that keys are read from, in order of precedence.
func (q *Query) keyObjects() []metav1.Object {
	if q.withKeys != nil {
		return q.withKeys
	}
	objects := []metav1.Object{q.Pod}
	var defaults []metav1.Object
	for owner := range q.Owners() {
		if owner.Template != nil {
			objects[0] = owner.Template
		}
		switch origin := owner.keyOrigin(); {
		case owner.Echo:
		case origin == ownKeys:
			objects = append(objects, owner.Object)
		default:
			if objects = append(objects, editedKeys(owner.Object)); origin == defaultKeys {
				defaults = append(defaults, owner.Object)
			}
		}
	}
	return append(objects, defaults...)
}

func hasNoKeys(object metav1.Object) bool {
	for range musterKeys(object) {
		return false
	}
	return true
}

// musterKeys yields the labels and annotations under Muster's prefix.
func musterKeys(object metav1.Object) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, pairs := range []map[string]string{object.GetLabels(), object.GetAnnotations()} {
			for key, value := range pairs {
				if len(key) > len(gang.KeyPrefix) && strings.EqualFold(key[:len(gang.KeyPrefix)], gang.KeyPrefix) && !yield(key, value) {
					return
				}
			}
		}
	}
}
