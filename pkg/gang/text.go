package gang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Clip makes a message valid UTF-8 of at most so many bytes.
func Clip(message string, limit int) string {
	const ellipsis = " ..."
	if message = strings.ToValidUTF8(message, "?"); len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit-len(ellipsis)], "") + ellipsis
}

// Quantify returns "1 pod" or "2 pods".
func Quantify(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Abridge lists the first few items and counts the rest, so that a message
// stays short for a gang of any size.
func Abridge(items []string) string {
	return AbridgeFunc(items, func(item string) string { return item })
}

// AbridgeFunc is like Abridge, and names only the items that it lists.
func AbridgeFunc[T any](items []T, name func(T) string) string {
	const shown = 3
	var names []string
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, name(item))
	}
	if len(items) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-shown)
}

// DescribeResources lists the amounts that are not zero, as in "cpu: 5, memory: 2Gi".
func DescribeResources(resources v1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		if amount := resources[name]; !amount.IsZero() {
			parts = append(parts, fmt.Sprintf("%s: %s", name, &amount))
		}
	}
	return strings.Join(parts, ", ")
}
