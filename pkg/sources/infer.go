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
}

// Role is a kind of pod in a Stage. An elastic one can work with fewer than its size.
type Role struct {
	Name      string
	Min, Size int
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
	size := 0
	for _, role := range stage.Roles {
		minimum := role.Min
		switch {
		case asked == gang.All:
			minimum = role.Size
		case asked != gang.Unstated && role.Size > 1:
			minimum = 0 // The user's number decides, but a lone head or launcher stays needed.
		}
		part := gang.Part{Kind: gang.RoleKind, Name: role.Name, Min: gang.Minimum(minimum)}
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

	switch {
	case asked == 1 || size <= 1 && asked <= 0:
		return Outside()
	case int(d.Min) > size && stage.Later != "":
		d.Problem = gang.Waitf(gang.InvalidValue, "the minimum is %d, but only %s can exist before the gang starts: %s", d.Min, gang.Quantify(size, "pod"), stage.Later)
	case int(d.Min) > size:
		d.Problem = gang.Waitf(gang.InvalidValue, `the minimum is %d, but %s %q runs at most %s; lower it, or say "all"`,
			d.Min, stage.Gang.Kind, stage.Gang.Name, gang.Quantify(size, "pod"))
	}
	return Member(d)
}

// OneRole returns the roles of a stage whose pods are all alike.
func OneRole(size int) []Role { return []Role{{Min: size, Size: size}} }
