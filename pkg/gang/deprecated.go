package gang

// Headcount says how many pods an owner keeps alive.
//
// Deprecated: Use Replicas.
type Headcount = Replicas

// Tenure is what a pod's controller says about making it again.
//
// Deprecated: Use RestartInfo.
type Tenure = RestartInfo

// Basis is an object at the revision that was read.
//
// Deprecated: Use ObjectRevision.
type Basis = ObjectRevision

// Standing orders pods of equal priority.
//
// Deprecated: Use RankClass.
type Standing = RankClass

// Bases returns the objects that the declaration was read from.
//
// Deprecated: Use Declaration.Revisions.
func (d *Declaration) Bases() []ObjectRevision { return d.Revisions() }

// Succeeds reports whether id is what became of old once old's object was deleted.
//
// Deprecated: Use ID.Replaces.
func (id ID) Succeeds(old ID) bool { return id.Replaces(old) }
