// Package placement finds a node for every member that a gang needs. It is pure and deterministic: all
// that it knows of the cluster is in a Problem, or comes through WhatIf.
//
// The search has three layers. It chooses parts and topology domains (choose.go). It checks each
// choice in a bin-packing model that knows only quantities, which is fast, and in which "no" is a
// proof (binpacking.go). Then it places the members on trial, where the scheduler's plugins decide
// (trial.go). Last, the nodes of a plan are given to the members in the order of their ranks (ranks.go).
package placement

// Problem is a gang and the room that there is for it. Shapes and nodes are
// given by their index.
type Problem struct {
	Nodes  []Node
	Shapes []Shape
	Root   *Group
	// FindTwins, unless nil, fills in the Twins of the Nodes. Few searches need them. It is called with no member on trial.
	FindTwins func()
	// Spreads are what is known of the members' rules about each other. The WhatIf enforces those in any case.
	Spreads []Spread
	// Budget is how many steps may be spent on backtracking. A step takes some
	// tens of nanoseconds.
	Budget int
	// Resume continues an earlier search of the same gang.
	Resume Cursor

	// Tree is the network. Members of Compact shapes span as little of it as they can.
	Tree Tree
	// Placed are the nodes of such members that the gang has already, and Near has those that a lot should be closest to.
	Placed []int
	Near   map[*ShapeCount][]int
	// Following is how many more such members will be planned later. Room beside them is preferred, but not kept.
	Following int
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
	// Twins is the node's equivalence class: nodes with the same number look alike to every rule between
	// pods, such as affinity. Zero means that the node is like no other.
	Twins int
	// Used is set if any of its accelerators is, so that the domains that it is in are not whole.
	Used bool
	// Disfavoured is set if the members' own preferences put other nodes ahead. The Tree is never a reason to use it.
	Disfavoured bool
}

// Shape describes members that are interchangeable for scheduling.
type Shape struct {
	// Demand has the same quantities as Node.Free.
	Demand []int64
	// Nodes are those that can ever take a member, in ascending order.
	Nodes []int
	// Most, unless zero, is an upper bound on the members that the whole cluster can take.
	Most int
	// Drawn is set for a shape that is not monotonic: placing another member can make a node feasible for
	// it, as with pod affinity or topology spread. Without it, a placement can only make nodes infeasible.
	Drawn bool
	// Picks is set for a shape that is sensitive to order: a member takes one of several unequal things on
	// its node, such as devices, so it matters who comes first.
	Picks bool
	// Sociable is set for a shape with a cross-node score: a placement can change its score on other
	// nodes, as with a preferred pod affinity.
	Sociable bool
	// Compact is set for a shape whose members should lie close together in the Tree.
	Compact bool
}

// Group is a gang, or a part of one such as a role.
type Group struct {
	// Lots are the group's own members, counted by shape.
	Lots []*ShapeCount
	// Need is how many members must be placed, those of the parts included. Where
	// it is set, all parts below are needed.
	Need int
	// NeedParts is how many of the Parts must be satisfied, at most all. The others get no member.
	NeedParts int
	Parts     []*Group
	// Required keeps the members in one domain, and Preferred in as few as can be.
	Required, Preferred *Topology
}

// ShapeCount is a number of members of one shape.
type ShapeCount struct {
	Shape int
	Count int
	// Rank is the place of the first of them in the gang's order of ranks.
	Rank int
}

// Topology divides nodes into domains.
type Topology struct {
	// Domains has the domain of each node, or NoDomain.
	Domains []int
	// Home lists the domains in which the group has placed members already. A required topology has at
	// most one, and the new members must join it.
	Home []int
}

// NoDomain is the domain of a node that lacks a topology's label.
const NoDomain = -1

// NodeScore is the score of a node that may take one more member of a shape.
type NodeScore struct {
	Node  int
	Score int64
}

// WhatIf is a cluster on which members can be placed on trial.
type WhatIf interface {
	// Survey scores some of a shape's nodes. It may leave out those that do not fit.
	Survey(shape int, nodes []int) []NodeScore
	// Fits reports whether a node can take one more member of the shape.
	Fits(shape, node int) bool
	// Place puts one member on a node that has just been found to fit.
	Place(shape, node int)
	// Undo takes back the latest placement.
	Undo()
	// Score returns the part of a node's score that depends on that node alone. Survey has been called for it before.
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

// Step places one member of Lot on a node.
type Step struct {
	Lot  *ShapeCount
	Node int
	// Member says which one, counted from 0 in the order of their ranks.
	Member int
}

// Result is the outcome of a search.
type Result struct {
	Verdict Verdict
	// Steps is the plan, in an order in which each step fits. Without a plan, it is the placements that
	// lead up to the Shortfall.
	Steps     []Step
	Shortfall Shortfall
	// Rest, unless zero, is the Problem.Resume with which to try the remaining domains after the search gave up.
	Rest Cursor
	// OwnSteps is what the search has cost beyond its calls of the WhatIf.
	// ChargedSteps is what of both has counted against the Budget.
	OwnSteps, ChargedSteps int
}

// Shortfall is the first group that a best-effort placement could not satisfy.
type Shortfall struct {
	Group *Group
	// Fit is how many of the group's members were placed, and Left are the others.
	Fit  int
	Left []ShapeCount
	// Nodes are those that the group could use.
	Nodes []int
	// Confined is the innermost group whose required topology narrowed those nodes, if any, and Domain its
	// best domain.
	Confined *Group
	Domain   int
}
