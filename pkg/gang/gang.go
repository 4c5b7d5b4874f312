// Package gang is Muster's model of a gang: who its members are, how they are
// counted, and why it waits. It is pure, and knows no way of declaring a gang.
package gang

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// MaxMinimum is the largest minimum that a gang may ask for.
const MaxMinimum = 100_000

// Ref names an API object. Its UID is empty while the object has not been seen.
type Ref struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
	UID        types.UID
}

// ID identifies a gang by the object that stands for it. A gang that only its
// pods declare has a namespace and a name, but no kind.
type ID struct {
	Ref
	// Part tells apart several gangs of one object.
	Part string
}

// String names the gang in a message to its user, who knows the namespace.
func (id ID) String() string {
	switch {
	case id.Kind == "":
		return fmt.Sprintf("%q", id.Name)
	case id.Part == "":
		return fmt.Sprintf("%q (%s)", id.Name, id.Kind)
	default:
		return fmt.Sprintf("%q (%s, %s)", id.Name, id.Kind, id.Part)
	}
}

// Succeeds reports whether id is what became of old once old's object was
// deleted: the same name, with another UID or none.
func (id ID) Succeeds(old ID) bool {
	if old.UID == "" || old.UID == id.UID {
		return false
	}
	old.UID = id.UID
	return old == id
}

// Minimum is the number of members that must start together.
type Minimum int

const (
	// Unstated leaves the minimum to the other members.
	Unstated Minimum = 0
	// All stands for every pod that the members' owners keep alive.
	All Minimum = -1
)

func (m Minimum) String() string {
	if m == All {
		return "all"
	}
	return fmt.Sprint(int(m))
}

// Priority is a priority that may be absent.
type Priority struct {
	Value int32
	Set   bool
}

// Headcount says how many pods an owner keeps alive. It is zero for a pod
// whose owner does not say.
type Headcount struct {
	Owner types.UID
	// Full is the count before any work is finished.
	Full int
	// Now is the count for the work that is left.
	Now int
}

// Basis is an object that a pod names without its UID, at the revision that was
// read. A cache may still hold a predecessor of the same name.
type Basis struct {
	Ref
	Revision string
}

// Declaration is what one pod says about its gang, whichever way it says it.
// Declarations are comparable.
type Declaration struct {
	Gang     ID
	Min      Minimum
	Priority Priority
	// Inferred is set when nobody asked for this gang.
	Inferred  bool
	Headcount Headcount
	Basis     Basis
	// Problem, unless zero, keeps the whole gang waiting.
	Problem Wait
}

// State is how far a member has come.
type State int

const (
	// Pending members can be placed by Muster.
	Pending State = iota
	// Gated members have a scheduling gate.
	Gated
	// Foreign members wait for another scheduler.
	Foreign
	// Placed members have a node, whoever chose it.
	Placed
	// Succeeded members have finished their work.
	Succeeded
	// Terminating members are being deleted.
	Terminating
)

// Member is one pod of a gang. Members are comparable.
type Member struct {
	Name     string
	State    State
	Priority int32
	Created  time.Time
	// Finished is when a succeeded member ended, or zero if that is not known.
	Finished    time.Time
	Declaration Declaration
}

func (m *Member) live() bool {
	return m.State != Succeeded && m.State != Terminating
}
