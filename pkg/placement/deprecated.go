package placement

// Lot is a number of members of one shape.
//
// Deprecated: Use ShapeCount.
type Lot = ShapeCount

// Candidate is a node with its score.
//
// Deprecated: Use NodeScore.
type Candidate = NodeScore

// AllLots returns the members of a group and of its parts.
//
// Deprecated: Use Group.AllShapeCounts.
func (g *Group) AllLots() []*ShapeCount { return g.AllShapeCounts() }
