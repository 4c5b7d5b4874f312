// Package placement finds a node for every member of a gang. It is pure: all
// that it knows of the cluster comes through WhatIf.
package placement

// Shape is a set of members that are interchangeable for scheduling.
type Shape struct {
	Count int
	// Size orders shapes, largest first. It has no unit.
	Size float64
	// Sociable is set when a placement can change the shape's score on other
	// nodes, as it does with a preferred pod affinity.
	Sociable bool
}

// Candidate is a node that can take one more member of a shape.
type Candidate struct {
	Node  int
	Score int64
}

// WhatIf is a cluster on which members can be placed on trial. Shapes and nodes
// are given by their index.
type WhatIf interface {
	// Survey returns every candidate for the shape. It costs a look at each node.
	Survey(shape int) []Candidate
	// Fits reports whether the node can take one more member of the shape.
	Fits(shape, node int) bool
	// Place puts one member on a node that Fits, and returns by how much that
	// changed the node's score for the shape.
	Place(shape, node int) (scoreChange int64)
	// Undo takes back the latest placement.
	Undo()
}

// Step places one member.
type Step struct {
	Shape int
	Node  int
}

// Result is the outcome of a search.
type Result struct {
	// Steps is the plan, in an order in which each step fits. If the gang was
	// not placed, it is the longest attempt.
	Steps  []Step
	Placed bool
}
