package gang

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Line is the count of a gang, or of one of its parts.
type Line struct {
	// Name is as in a Goal.
	Name string
	// Required is the fewest members that must have a node, the Placed ones included.
	Required, Placed, Pending int
	// Members are those that are in no part below.
	Members []types.UID
}

// Breakdown counts a gang as Count does, and returns its line and then those
// of its parts. Under invalid terms, nothing is required.
func Breakdown(members []Member) []Line {
	root := &level{}
	countInto(root, members)
	return root.lines()
}

func (l *level) lines() []Line {
	lines := []Line{{Name: l.name(), Placed: l.states[Placed], Pending: l.states[Pending]}}
	for _, m := range l.members {
		if l.owns(m) {
			lines[0].Members = append(lines[0].Members, m.UID)
		}
	}
	var parts []int
	for _, part := range l.parts {
		below := part.lines()
		lines, parts = append(lines, below...), append(parts, below[0].Required)
	}
	if slices.Sort(parts); l.MinParts > 0 {
		parts = parts[:min(l.MinParts, len(parts))]
	}
	for _, required := range parts {
		lines[0].Required += required
	}
	lines[0].Required = max(lines[0].Required, l.required)
	return lines
}
