// Package gang is Muster's model of a gang: who its members are, how they are
// counted, and why it waits. It is pure, and knows no way of declaring a gang.
package gang

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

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
// Nothing bounds the names in an ownerReference or an annotation, so they are cut.
func (id ID) String() string {
	switch {
	case id.Kind == "":
		return fmt.Sprintf("%.253q", id.Name)
	case id.Part == "":
		return fmt.Sprintf("%.253q (%.63s)", id.Name, id.Kind)
	default:
		return fmt.Sprintf("%.253q (%.63s, %.253s)", id.Name, id.Kind, id.Part)
	}
}

// Replaces reports whether id is what became of old once old's object was deleted: the same name, with
// another UID or none.
func (id ID) Replaces(old ID) bool {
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
	// NeverPreempts is a group's preemptionPolicy, whether it has a priority or not.
	NeverPreempts bool
}

// Replicas says how many pods an owner keeps alive. It is zero for a pod whose owner does not say.
type Replicas struct {
	Owner types.UID
	// Full is the count before any work is finished.
	Full int
	// Now is the count for the work that is left.
	Now int
	// Staged, unless empty, says why the owner does not make all its pods at once.
	Staged string
}

// ObjectRevision is an object that a pod names without its UID, such as a PodGroup, at the revision
// that was read. A cache may still hold a deleted object of the same name, so a start checks it
// against the API server.
type ObjectRevision struct {
	Ref
	Revision string
}

// Topology holds keys of node labels.
type Topology struct {
	// Required keeps all members in one domain, and Preferred in as few as can be.
	Required, Preferred string
}

// RoleKind is the kind of a part that a role makes.
const RoleKind = "role"

// Part is a group inside a gang: a role, or a child of a composite group.
type Part struct {
	Kind, Name string
	Min        Minimum
	// MinParts is how many of the parts directly below must have their minimum.
	// Zero means all, as with roles.
	MinParts int
	Topology Topology
	// SharedDomain, unless empty, is the same for roles whose topology applies to them together.
	SharedDomain string
	// Unfinished, if HasFinished, is how many of its members are still to run, by their owner's status. It caps what the part needs.
	Unfinished  int
	HasFinished bool
	// Basis is the part's own group object, if it has one.
	Basis ObjectRevision
}

// key tells a part from its siblings.
func (p Part) key() string { return p.Kind + " " + p.Name }

// Declaration is what one pod says about its gang, whichever way it says it.
type Declaration struct {
	Gang ID
	// Min, MinParts and Topology mean for the gang what they do for a Part.
	Min      Minimum
	MinParts int
	Topology Topology
	// TopologyWait, unless zero, is how long the gang waits before its required topologies become preferences.
	TopologyWait time.Duration
	// MemberRank is the pod's place among the gang's members, and Segments say how runs of such ranks are placed.
	MemberRank MemberRank
	Segments   Segments
	// Parts leads from the gang down to the pod.
	Parts []Part
	// Roles are those that the gang has even while none of their pods exists.
	Roles    []Part
	Priority Priority
	// Inferred is set when nobody asked for this gang.
	Inferred bool
	// KeysOnPods is set when the gang's object carries no keys, so that an opt-out goes on the pods.
	KeysOnPods bool
	// Inseparable is set when the members are only of use together, and
	// DeclaredInseparable when the user has said so, rather than the kind of workload.
	Inseparable, DeclaredInseparable bool
	// Room, unless nil, is the gang's minResources: what it will need in all, once its driver has made the other pods.
	Room v1.ResourceList
	// Expected are the pods that will be made once this one has started. Set, unless empty, is the Expected.Set that this pod is of.
	Expected []Expected
	Set      string
	Unit     Unit
	// Driver, unless zero, is the gang that has started before this one, and without which this one does no work.
	Driver ID
	// AtMost, unless zero, is how many members are still to run. It caps what the gang needs.
	AtMost int
	// Finite is set when a succeeded member is never made again, and so counts for good.
	Finite bool
	// Outdated is set for a pod that a rolling update is about to replace.
	Outdated bool
	// Headcount and Tenure are what the pod's owner says of its size and of replacing pods.
	Headcount Replicas
	Tenure    RestartInfo
	// Basis is the group object that the pod names, if any.
	Basis ObjectRevision
	// Problem, unless zero, keeps the whole gang waiting.
	Problem Wait
}

// DeclareInseparable records what the user has said on whether the members are only of use together.
func (d *Declaration) DeclareInseparable(inseparable bool) {
	d.Inseparable, d.DeclaredInseparable = inseparable, inseparable
}

// level returns the minimum and topology of the gang, or at a depth above 0 those of a part.
func (d *Declaration) level(depth int) Part {
	if depth > 0 {
		return d.Parts[depth-1]
	}
	return Part{Min: d.Min, MinParts: d.MinParts, Topology: d.Topology}
}

// Revisions returns the objects that the declaration was read from.
func (d *Declaration) Revisions() []ObjectRevision {
	revisions := []ObjectRevision{d.Basis}
	for _, part := range d.Parts {
		revisions = append(revisions, part.Basis)
	}
	return slices.DeleteFunc(revisions, func(r ObjectRevision) bool { return r.UID == "" })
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
	// Superseded members are pending, but outdated while newer ones are pending too.
	// Only Count gives this state.
	Superseded
	// Placed members have a node, whoever chose it.
	Placed
	// Succeeded members have finished their work.
	Succeeded
	// Terminating members are being deleted.
	Terminating
)

// Member is one pod of a gang.
type Member struct {
	UID      types.UID
	Name     string
	State    State
	Priority int32
	Created  time.Time
	// Node and Bound are set for a member that has been placed, and Finished for one that has succeeded.
	Node        string
	Bound       time.Time
	Finished    time.Time
	Declaration Declaration
}

func (m *Member) live() bool {
	return m.State != Succeeded && m.State != Terminating
}
