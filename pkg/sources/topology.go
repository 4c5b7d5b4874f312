package sources

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"muster.dev/muster/pkg/gang"
)

// defaultRole is that of pods which have a role's topology, but no role.
const defaultRole = "default"

// addTopologyKeys reads the keys for the pod's role, for segments and for the wait. The pod has its role by then.
func (q *Query) addTopologyKeys(d *gang.Declaration) error {
	required, requiredErr := q.topologyKey(gang.KeyRoleRequiredTopology)
	preferred, preferredErr := q.topologyKey(gang.KeyRolePreferredTopology)
	size, hasSize, sizeErr := q.number(gang.KeySegmentSize, 1)
	label, labelErr := q.topologyKey(gang.KeySegmentTopology)
	wait, waitErr := q.topologyWait()
	if err := cmp.Or(requiredErr, preferredErr, sizeErr, labelErr, waitErr); err != nil {
		return err
	}
	if label != "" && !hasSize {
		return fmt.Errorf("%s is %.63q, but %s is not set", gang.KeySegmentTopology, label, gang.KeySegmentSize)
	}
	d.Segments.Levels[0], d.TopologyWait = gang.SegmentLevel{Size: size, Topology: label}, wait
	q.AddRoleTopology(d, gang.Topology{Required: required, Preferred: preferred})
	return nil
}

// AddRoleTopology gives the pod's role a topology, unless it has one of that kind already. In an owner's gang without roles, it goes to the gang.
func (q *Query) AddRoleTopology(d *gang.Declaration, t gang.Topology) {
	if t == (gang.Topology{}) {
		return
	}
	ownersGang := slices.ContainsFunc(slices.Collect(q.Owners()), func(o *Owner) bool { return o.Ref == d.Gang.Ref })
	conflicts := t.Required != "" && d.Topology.Required != "" && t.Required != d.Topology.Required
	target := &d.Topology
	if len(d.Parts) > 0 || !ownersGang || conflicts {
		if d.Parts = slices.Clone(d.Parts); len(d.Parts) == 0 || d.Parts[len(d.Parts)-1].Kind != gang.RoleKind {
			d.Parts = append(d.Parts, gang.Part{Kind: gang.RoleKind, Name: defaultRole})
		}
		target = &d.Parts[len(d.Parts)-1].Topology
	}
	target.Required, target.Preferred = cmp.Or(target.Required, t.Required), cmp.Or(target.Preferred, t.Preferred)
}

func (q *Query) topologyKey(key string) (string, error) {
	value, err := q.Value(key)
	if err := cmp.Or(err, CheckNodeLabel(key, value)); err != nil {
		return "", err
	}
	return value, nil
}

// CheckNodeLabel refuses the value of a key unless it is empty, or the key of a node label.
func CheckNodeLabel(key, value string) error {
	if value != "" && len(content.IsLabelKey(value)) > 0 {
		return fmt.Errorf("%s is %.63q; it must be the key of a node label, such as topology.kubernetes.io/zone", key, value)
	}
	return nil
}

func (q *Query) topologyWait() (time.Duration, error) {
	value, err := q.Value(gang.KeyTopologyWait)
	if err != nil || value == "" {
		return 0, err
	}
	wait, err := parseDuration(value)
	if err != nil || wait < 0 {
		return 0, fmt.Errorf("%s is %.63q; it must be a duration such as 10m", gang.KeyTopologyWait, value)
	}
	return max(wait, time.Nanosecond), nil // Zero would mean for ever.
}

// number reads a whole number, and reports whether the key is set.
func (q *Query) number(key string, lowest int) (int, bool, error) {
	value, err := q.Value(key)
	if err != nil || value == "" {
		return 0, false, err
	}
	n, err := ParseNumber(key, value, lowest)
	return n, err == nil, err
}

// ParseNumber parses the value of a key that counts pods.
func ParseNumber(key, value string, lowest int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < lowest || n > gang.MaxMinimum {
		return 0, fmt.Errorf("%s is %.63q; it must be a whole number from %d to %d", key, value, lowest, gang.MaxMinimum)
	}
	return n, nil
}
