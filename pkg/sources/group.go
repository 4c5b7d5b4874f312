package sources

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"muster.dev/muster/pkg/gang"
)

// GroupMinimum checks the minimum that a group object gives in the named field.
func GroupMinimum(field string, value int32) (gang.Minimum, gang.Wait) {
	if value < 1 || value > gang.MaxMinimum {
		return gang.Unstated, gang.Waitf(gang.InvalidValue, "%s is %d; it must be from 1 to %d", field, value, gang.MaxMinimum)
	}
	return gang.Minimum(value), gang.Wait{}
}

// GroupSpec is what the PodGroups of Coscheduling and Volcano have in common.
type GroupSpec struct {
	MinMember    int32 `json:"minMember"`
	MinResources total `json:"minResources"`
}

// Declare returns the gang of the group.
func (s *GroupSpec) Declare(rev gang.ObjectRevision) gang.Declaration {
	d := gang.Declaration{Gang: gang.ID{Ref: rev.Ref}, Basis: rev}
	// minMember is optional, and then asks for nothing.
	d.Min, d.Problem = GroupMinimum("minMember", cmp.Or(s.MinMember, 1))
	// A group with a minimum of one is a driver's, such as Spark's. Its minResources include the executors that it will make.
	if d.Min == 1 && len(s.MinResources) > 0 {
		d.Room, d.Problem = s.MinResources.room()
	}
	return d
}

const (
	maxResources    = 100
	maxAmountLength = 64
	// maxAmount still fits an int64 in thousandths, in which the scheduler counts CPUs.
	maxAmount = "1P"
)

// longExponent matches amounts such as 1e-999999999, which a CRD lets through. Parsing or adding one would take hours.
var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

type total v1.ResourceList

// UnmarshalJSON looks at each amount before it is parsed.
func (t *total) UnmarshalJSON(data []byte) error {
	var amounts map[v1.ResourceName]json.RawMessage
	if err := json.Unmarshal(data, &amounts); err != nil {
		return fmt.Errorf("minResources: %w", err)
	}
	if len(amounts) > maxResources {
		return fmt.Errorf("minResources has %d resources; the limit is %d", len(amounts), maxResources)
	}
	*t = total{}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		var amount resource.Quantity
		if text := amounts[name]; len(text) > maxAmountLength+len(`""`) || longExponent.Match(text) || amount.UnmarshalJSON(text) != nil {
			return fmt.Errorf("minResources has %.63s of %.63q; it must be a quantity of at most %d characters, with an exponent of at most 2 digits", text, name, maxAmountLength)
		}
		(*t)[name] = amount
	}
	return nil
}

// room returns the total as room to plan for.
func (t total) room() (v1.ResourceList, gang.Wait) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if amount := t[name]; amount.Sign() < 0 || amount.Cmp(resource.MustParse(maxAmount)) > 0 {
			return nil, gang.Waitf(gang.InvalidValue, "minResources has %s of %.63q; it must be from 0 to %s", &amount, name, maxAmount)
		}
	}
	return v1.ResourceList(t), gang.Wait{}
}
