package gang

import "cmp"

// agreeOnTerms sets a level's minimum and topology from what its members declare. A member that leaves
// one out takes the others' value.
func (l *level) agreeOnTerms() Wait {
	minKey, requiredKey, preferredKey := KeyMinCount, KeyRequiredTopology, KeyPreferredTopology
	if l.Kind == RoleKind {
		minKey, requiredKey, preferredKey = KeyRoleMinCount, KeyRoleRequiredTopology, KeyRolePreferredTopology
	}
	members := l.authoritativeMembers()
	if len(members) == 0 {
		return Wait{}
	}
	terms := func(m *Member) Part { return m.Declaration.level(l.depth) }

	var minimum, required, preferred Wait
	l.Min, minimum = agree(members, minKey, func(m *Member) Minimum { return terms(m).Min })
	l.Topology.Required, required = agree(members, requiredKey, func(m *Member) string { return terms(m).Topology.Required })
	l.Topology.Preferred, preferred = agree(members, preferredKey, func(m *Member) string { return terms(m).Topology.Preferred })
	l.MinParts, l.SharedDomain = terms(members[0]).MinParts, terms(members[0]).SharedDomain

	invalid := cmp.Or(minimum, required, preferred)
	noMinimum := l.depth == 0 && l.Min == Unstated && l.MinParts == 0
	if invalid.IsZero() && noMinimum {
		return Waitf(InvalidValue, "%s is not set; set it to the number of pods that must start together", KeyMinCount)
	}
	return invalid
}

// agree returns the one value that the members give for a key, or a wait if they give two.
func agree[T comparable](members []*Member, key string, valueOf func(*Member) T) (T, Wait) {
	var agreed, unstated T
	var first *Member
	for _, m := range members {
		switch value := valueOf(m); {
		case value == unstated:
		case first == nil:
			agreed, first = value, m
		case value != agreed:
			return agreed, Waitf(InvalidValue, "%s is %v on pod %s but %v on pod %s; all members must give the same value",
				key, agreed, first.Name, value, m.Name)
		}
	}
	return agreed, Wait{}
}
