// Package placement finds a node for every member that a gang needs. It is pure
// and deterministic: all that it knows of the cluster is in a Problem, or comes
// through WhatIf.
//
// The search has three layers. It chooses parts and topology domains (choose.go).
// It holds each choice against a model that knows only quantities, which is
// fast, and in which "no" is a proof (packing.go). Then it places the members on
// trial, where the real rules have the last word (trial.go).
package placement

// Problem is a gang and the room that there is for it. Shapes and nodes are
// given by their index.
type Problem struct {
	Nodes  []Node
	Shapes []Shape
	Root   *Group
	// Budget is how many steps may be spent on backtracking. A step takes some
	// tens of nanoseconds.
	Budget int
	// Resume continues an earlier search of the same gang.
	Resume Cursor
}

// Cursor is how far a search has come through the domains of a gang's topology.
// The zero value is the beginning.
type Cursor struct {
	domains int
	gaveUp  bool
}

// Unlimited is the free amount of a quantity that a node does not enforce.
const Unlimited = 1 << 40

// Node is the room on one node.
type Node struct {
	// Free holds the quantities that members on this node can never exceed.
	Free []int64
	// Twins is shared by nodes that no rule between members can tell apart.
	// Zero means that the node has no twin.
	Twins int
}

// Shape describes members that are interchangeable for scheduling.
type Shape struct {
	// Demand has the same quantities as Node.Free.
	Demand []int64
	// Nodes are those that can ever take a member, in ascending order.
	Nodes []int
	// Most, unless zero, is how many members the whole cluster can take at most.
	Most int
	// Drawn is set when placing another member can open a node for this shape,
	// as with pod affinity or spread. Without it, placements only close nodes.
	Drawn bool
	// Picks is set when a member takes one of several unequal things on its node,
	// such as devices, so that it matters who comes first.
	Picks bool
	// Sociable is set when a placement can change the shape's score on other
	// nodes, as with a preferred pod affinity.
	Sociable bool
}

// Group is a gang, or a part of one such as a role.
type Group struct {
	// Lots are the group's own members.
	Lots []*Lot
	// Need is how many members must be placed, those of the parts included. Where
	// it is set, all parts below are needed.
	Need int
	// NeedParts is how many of the Parts must be satisfied, at most all. The others get no member.
	NeedParts int
	Parts     []*Group
	// Required keeps the members in one domain, and Preferred in as few as can be.
	Required, Preferred *Topology
}

// Lot is a number of members of one shape.
type Lot struct {
	Shape int
	Count int
}

// Topology divides nodes into domains.
type Topology struct {
	// Domains has the domain of each node, or NoDomain.
	Domains []int
	// Home are the domains in which the group has members already. A required
	// topology has at most one, and the new members must join it.
	Home []int
}

// NoDomain is the domain of a node that lacks a topology's label.
const NoDomain = -1

// Candidate is a node that may take one more member of a shape.
type Candidate struct {
	Node  int
	Score int64
}

// WhatIf is a cluster on which members can be placed on trial.
type WhatIf interface {
	// Survey scores some of a shape's nodes. It may leave out those that do not fit.
	Survey(shape int, nodes []int) []Candidate
	// Fits reports whether a node can take one more member of the shape.
	Fits(shape, node int) bool
	// Place puts one member on a node that has just been found to fit.
	Place(shape, node int)
	// Undo takes back the latest placement.
	Undo()
	// Score returns the part of a surveyed node's score that depends on that node alone.
	Score(shape, node int) int64
	// Steps returns what all calls so far have cost.
	Steps() int
}

// Verdict is how a search ended.
type Verdict int

const (
	// Placed means that there is a plan.
	Placed Verdict = iota
	// NoFit means that it is proven that there is none.
	NoFit
	// GaveUp means that the budget ran out.
	GaveUp
)

// Step places one member.
type Step struct {
	Lot  *Lot
	Node int
}

// Result is the outcome of a search.
type Result struct {
	Verdict Verdict
	// Steps is the plan, in an order in which each step fits. Without a plan, it
	// is an attempt that ends in the Shortfall.
	Steps     []Step
	Shortfall Shortfall
	// Rest, unless zero, is where a search that gave up has domains left to try.
	Rest Cursor
}

// Shortfall is the first group that an attempt could not satisfy.
type Shortfall struct {
	Group *Group
	// Fit is how many of the group's members were placed, and Left are the others.
	Fit  int
	Left []Lot
	// Nodes are those that the group could use.
	Nodes []int
	// Confined is the innermost group whose required topology narrowed them, if
	// any, and Domain the best that it had.
	Confined *Group
	Domain   int
}
