// Package standin makes placeholder pods for the executors that a driver will create.
//
// Deprecated: This package remains only for compatibility.
package standin

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/gang"
)

// Is reports whether a pod is a placeholder.
func Is(pod *v1.Pod) bool { return placeholder.Is(pod) }

// Remainder returns a total less the requests of some pods.
func Remainder(total v1.ResourceList, pods []*v1.Pod) v1.ResourceList {
	return placeholder.Remainder(total, pods)
}

// For divides a total among placeholders of about the driver's size.
func For(driver *v1.Pod, total v1.ResourceList) []*v1.Pod { return placeholder.For(driver, total) }

// Served returns the placeholders that are no longer needed to cover what is owed.
func Served(placeholders []*v1.Pod, owed v1.ResourceList, arrived map[string][]*v1.Pod) []*v1.Pod {
	return placeholder.ServedOfTotal(placeholders, owed, arrived)
}

// Join adds placeholders for a driver's executors to its goal and its pending members.
func Join(tally gang.Tally, pending []*v1.Pod) (*gang.Goal, []*v1.Pod) {
	set := placeholder.Set{Total: placeholder.Remainder(tally.Declaration.Room, pending[:1]), Driver: pending[0]}
	goal, placeholders := placeholder.Join(tally.Goal, []placeholder.Set{set})
	return goal, slices.Concat(pending, placeholders)
}

// Describe lists resources, as in "cpu: 5, memory: 2Gi".
//
// Deprecated: Use gang.DescribeResources.
func Describe(total v1.ResourceList) string { return gang.DescribeResources(total) }
