package devices

import (
	"context"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// maxSelections bounds how many selections a slice remembers, since users write them. All are dropped when it is reached.
const maxSelections = 16

// Selection is the devices that a request may take: those of a class that match its selectors, and whose taints it tolerates.
type Selection struct {
	Class string
	// Key is equal for selections that select alike.
	Key string

	// selectors are the class's and the request's. own is the text of the latter, and terms that of all else.
	selectors   []resourcev1.DeviceSelector
	tolerations []resourcev1.DeviceToleration
	own, terms  string
	// all is set for a request for every such device of a node. They then count as one.
	all bool
}

func newSelection(class *resourcev1.DeviceClass, selectors []resourcev1.DeviceSelector, tolerations []resourcev1.DeviceToleration, mode resourcev1.DeviceAllocationMode) *Selection {
	s := &Selection{Class: class.Name, selectors: slices.Concat(class.Spec.Selectors, selectors), tolerations: tolerations, all: mode == resourcev1.DeviceAllocationModeAll}
	s.own, s.terms = textOf(selectors), fmt.Sprintf("%s %s%t", class.Name, textOf(class.Spec.Selectors), s.all)
	for i := range tolerations {
		s.terms += tolerations[i].String()
	}
	s.Key = s.terms + s.own
	return s
}

func textOf(selectors []resourcev1.DeviceSelector) (text string) {
	for _, selector := range selectors {
		if selector.CEL != nil {
			text += fmt.Sprintf("%q", selector.CEL.Expression)
		}
	}
	return text
}

// within reports that every device of the selection is also one of the other's.
func (s *Selection) within(other *Selection) bool {
	return s.terms == other.terms && (s.own == other.own || other.own == "" && !s.all)
}

// matches is the devices of one slice that a Selection selects.
type matches struct {
	indexes []int
	// uncountable is set if any of them can be given to several claims, or if a selector has failed.
	uncountable bool
}

func (inv *Inventory) match(ctx context.Context, s *slice, selection *Selection) *matches {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if m := s.matches[selection.Key]; m != nil {
		return m
	}
	m := &matches{}
	for i := range s.Spec.Devices {
		device := &s.Spec.Devices[i]
		// The result is kept, so it must not depend on whether this cycle has ended.
		selected, err := inv.selects(context.WithoutCancel(ctx), selection, s.Spec.Driver, device)
		if selected {
			m.indexes = append(m.indexes, i)
		}
		m.uncountable = m.uncountable || err != nil || selected && isShareable(device)
	}
	if s.matches == nil || len(s.matches) == maxSelections {
		s.matches = map[string]*matches{}
	}
	s.matches[selection.Key] = m
	return m
}

func (inv *Inventory) selects(ctx context.Context, s *Selection, driver string, d *resourcev1.Device) (bool, error) {
	for _, selector := range s.selectors {
		if selector.CEL == nil {
			return false, fmt.Errorf("a selector of class %s is of an unknown type", s.Class)
		}
		expression := inv.cel.GetOrCompile(selector.CEL.Expression)
		if expression.Error != nil {
			return false, expression.Error
		}
		device := cel.Device{Driver: driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity}
		if matches, _, err := expression.DeviceMatches(ctx, device); !matches || err != nil {
			return false, err
		}
	}
	return !inv.features.DeviceTaints || !slices.ContainsFunc(d.Taints, s.isKeptOutBy), nil
}

func (s *Selection) isKeptOutBy(taint resourcev1.DeviceTaint) bool {
	keepsOut := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
	return keepsOut && !slices.ContainsFunc(s.tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) })
}
