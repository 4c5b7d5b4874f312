package gang

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Goal is what a gang, or a part of it, still has to place. Roles and composite
// groups differ only in their numbers: all roles are needed, and their members
// count towards the Need of the gang.
type Goal struct {
	// Name is that of a part, as in `role "head"`. It is empty for the gang itself.
	Name string
	// Members are the pending members that are in none of the Parts.
	Members []types.UID
	// Have members are placed and Need more must be, those of the parts included.
	Have, Need int
	// NeedParts of the Parts must be met. The others get no member.
	NeedParts int
	Parts     []*Goal
	// OfUnits is set when the Parts are units of one size, among which the level that Name names may choose.
	OfUnits bool
	Anchor
}

// Least returns the fewest members that can meet the goal.
func (g *Goal) Least() int {
	parts := make([]int, len(g.Parts))
	for i, part := range g.Parts {
		parts[i] = part.Least()
	}
	slices.Sort(parts)
	sum := 0
	for _, n := range parts[:g.NeedParts] {
		sum += n
	}
	return max(g.Need, sum)
}

// AllMembers returns the members of the goal and of its parts.
func (g *Goal) AllMembers() []types.UID {
	members := slices.Clone(g.Members)
	for _, part := range g.Parts {
		members = append(members, part.AllMembers()...)
	}
	return members
}

// metBy reports whether the chosen members meet the goal, and how many of them
// are in it, not counting those in parts that they leave unmet.
func (g *Goal) metBy(chosen map[types.UID]bool) (met bool, used int) {
	for _, uid := range g.Members {
		if chosen[uid] {
			used++
		}
	}
	parts := 0
	for _, part := range g.Parts {
		if met, n := part.metBy(chosen); met {
			parts, used = parts+1, used+n
		}
	}
	return used >= g.Need && parts >= g.NeedParts, used
}

// Any reports whether the goal, or any part below it, passes a test.
func (g *Goal) Any(test func(*Goal) bool) bool {
	return test(g) || slices.ContainsFunc(g.Parts, func(part *Goal) bool { return part.Any(test) })
}

// GoalOfOne returns the goal of a pod that starts by itself, within the topologies of the levels around it.
func GoalOfOne(pod types.UID, anchors []Anchor) *Goal {
	goal := &Goal{Members: []types.UID{pod}, Need: 1}
	for i, anchor := range slices.Backward(anchors) {
		if i < len(anchors)-1 {
			goal = &Goal{Parts: []*Goal{goal}, NeedParts: 1}
		}
		goal.Anchor = anchor
	}
	return goal
}
