package sources

import (
	"muster.dev/muster/pkg/gang"
)

// Stage is the pods of an owner that exist at the same time. Where an owner
// makes some pods only once others run, each stage is a gang of its own.
type Stage struct {
	Gang  gang.ID
	Roles []Role
	// Role is that of the pod that was asked about.
	Role string
	// MinAvailable, unless zero, is a minimum that the owner's own spec gives.
	MinAvailable int
	// AtMost is copied to gang.Declaration.AtMost.
	AtMost int
	// Later, unless empty, says which pods are left to a later stage.
	Later string
	// Finite is set when a pod that has succeeded is not made again.
	Finite bool
	// Inseparable and KeysOnPods are copied to the fields of gang.Declaration.
	Inseparable, KeysOnPods bool
	// Expected, Set and Unit are copied too. With either of the first two, even one pod is a gang.
	Expected []gang.Expected
	Set      string
	Unit     gang.Unit
	// Driver is copied to gang.Declaration.Driver.
	Driver gang.ID
}

// Role is a kind of pod in a Stage. An elastic one can work with fewer than its size.
type Role struct {
	Name      string
	Min, Size int
	// Finished is how many of them have finished for good, by the owner's status. Their pods may be gone.
	Finished int
}

// Infer makes a gang of a stage, unless muster.dev/min-count opts out.
func (q *Query) Infer(stage Stage) Answer {
	asked, err := q.MinCount()
	if err != nil {
		return Stopped(stage.Gang, Invalid(err))
	}
	if asked == gang.Unstated && stage.MinAvailable > 0 {
		asked = gang.Minimum(stage.MinAvailable)
	}

	d := gang.Declaration{Gang: stage.Gang, Inferred: asked == gang.Unstated, AtMost: stage.AtMost, Finite: stage.Finite, Inseparable: stage.Inseparable, KeysOnPods: stage.KeysOnPods}
	d.Expected, d.Set, d.Unit, d.Driver = stage.Expected, stage.Set, stage.Unit, stage.Driver
	size, finished := 0, 0
	for _, role := range stage.Roles {
		minimum := role.Min
		switch {
		case asked == gang.All:
			minimum = role.Size
		case asked != gang.Unstated && role.Size > 1:
			minimum = 0 // The user's number decides, but a lone head or launcher stays needed.
		}
		part := gang.Part{Kind: gang.RoleKind, Name: role.Name, Min: gang.Minimum(minimum)}
		if role.Finished > 0 {
			part.Unfinished, part.HasFinished = max(role.Size-role.Finished, 0), true
			finished += min(role.Finished, role.Size)
		}
		if len(stage.Roles) > 1 {
			if d.Roles = append(d.Roles, part); role.Name == stage.Role {
				d.Parts = []gang.Part{part}
			}
		}
		d.Min, size = d.Min+part.Min, size+role.Size
	}
	if d.Min = max(d.Min, 1); asked > 0 {
		d.Min = asked
	}
	if left := max(size-finished, 1); finished > 0 && (d.AtMost == 0 || left < d.AtMost) {
		d.AtMost = left
	}

	switch staged := len(stage.Expected) > 0 || stage.Set != ""; {
	case asked == 1 || size <= 1 && asked <= 0 && !staged:
		return Outside()
	case int(d.Min) > size && stage.Later != "":
		d.Problem = gang.Waitf(gang.InvalidValue, "the minimum is %d, but only %s can exist before the gang starts: %s", d.Min, gang.Quantify(size, "pod"), stage.Later)
	case int(d.Min) > size:
		d.Problem = gang.Waitf(gang.InvalidValue, `the minimum is %d, but %s %q runs at most %s; lower it, or say "all"`,
			d.Min, stage.Gang.Kind, stage.Gang.Name, gang.Quantify(size, "pod"))
	}
	return Member(d)
}

// InferSingle makes a gang of the one pod of a stage, such as a leader, unless muster.dev/min-count opts out.
// Any other value of that key is meant for the owner's other pods.
func (q *Query) InferSingle(stage Stage) Answer {
	asked, err := q.MinCount()
	switch {
	case err != nil:
		return Stopped(stage.Gang, Invalid(err))
	case asked == 1:
		return Outside()
	}
	return Member(gang.Declaration{Gang: stage.Gang, Min: 1, Inferred: asked == gang.Unstated, Finite: stage.Finite, Inseparable: stage.Inseparable, Expected: stage.Expected, Set: stage.Set})
}

// OneRole returns the roles of a stage whose pods are all alike.
func OneRole(size int) []Role { return []Role{{Min: size, Size: size}} }
