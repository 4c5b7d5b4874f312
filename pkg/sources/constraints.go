package sources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster.dev/muster/pkg/gang"
)

// addConstraints reads the keys that refine a gang, whichever source has declared it.
func (q *Query) addConstraints(d *gang.Declaration) error {
	required, requiredErr := q.topologyKey(gang.KeyRequiredTopology)
	preferred, preferredErr := q.topologyKey(gang.KeyPreferredTopology)
	role, roleErr := q.Value(gang.KeyRole)
	roleMin, roleMinErr := q.minimum(gang.KeyRoleMinCount, 0)
	switch err := cmp.Or(requiredErr, preferredErr, roleErr, roleMinErr, q.readDisruption(d)); {
	case err != nil:
		return err
	case required != "" && d.Topology.Required != "" && required != d.Topology.Required:
		return fmt.Errorf("%s is %q, but the group asks for %q; give one of them", gang.KeyRequiredTopology, required, d.Topology.Required)
	case role != "" && len(d.Roles) > 0:
		return fmt.Errorf("%s is %.63q, but %s %q gives the roles; remove the key", gang.KeyRole, role, d.Gang.Kind, d.Gang.Name)
	case role == "" && roleMin != gang.Unstated:
		return fmt.Errorf("%s is %s, but %s is not set", gang.KeyRoleMinCount, roleMin, gang.KeyRole)
	}
	d.Topology = gang.Topology{Required: cmp.Or(required, d.Topology.Required), Preferred: preferred}
	if role != "" {
		d.Parts = append(slices.Clip(d.Parts), gang.Part{Kind: gang.RoleKind, Name: role, Min: roleMin})
	}
	return q.addTopologyKeys(d)
}

func (q *Query) readDisruption(d *gang.Declaration) error {
	value, err := q.Value(gang.KeyDisruption)
	switch strings.ToLower(value) {
	case "":
	case "all", "single":
		d.DeclareInseparable(strings.EqualFold(value, "all"))
	default:
		return fmt.Errorf(`%s is %.63q; it must be "all" or "single"`, gang.KeyDisruption, value)
	}
	return err
}

// checkNoConstraints refuses keys that constrain a gang on a pod that has none,
// unless the pod opts out of a gang with a minimum of 1.
func (q *Query) checkNoConstraints() error {
	if minimum, _ := q.MinCount(); minimum == 1 {
		return nil
	}
	for _, key := range []string{gang.KeyRequiredTopology, gang.KeyRoleMinCount, gang.KeyRoleRequiredTopology, gang.KeySegmentSize} {
		if value, err := q.Value(key); err != nil || value != "" {
			return cmp.Or(err, fmt.Errorf("%s is %.63q, but the pod is in no gang; declare one, say with %s", key, value, gang.KeyMinCount))
		}
	}
	return nil
}
