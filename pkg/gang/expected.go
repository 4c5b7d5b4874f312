package gang

import v1 "k8s.io/api/core/v1"

// Expected is pods that an owner makes only once a member has started, and that must run beside it, such as a driver's executors.
type Expected struct {
	// Gang is the one that they will be members of, which may be the member's own.
	Gang ID
	// Set names them within that gang. A set that several members declare counts once.
	Set   string
	Count int
	// Template is shared, and never changed.
	Template *v1.PodTemplateSpec
	// SameDomain, unless empty, is a node label whose value they will share with the member that declares them.
	SameDomain string
	// Topology is the one that their gang will have. That is the member's own, unless OwnTopology is set.
	Topology    Topology
	OwnTopology bool
	// Priority is that of their template's class. Unless it is set, they are taken to have the member's.
	Priority Priority
}

// Unit is members that start together or not at all, also above their gang's minimum. The zero value is no unit.
type Unit struct {
	// Name is unique in the gang.
	Name string
	Size int
}
