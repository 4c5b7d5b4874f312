package gang

import "cmp"

// agreeOnTerms sets a level's terms from what its members say. A member that
// leaves a term out goes along with the others.
func (l *level) agreeOnTerms() Wait {
	minKey := KeyMinCount
	if l.Kind == RoleKind {
		minKey = KeyRoleMinCount
	}
	voices := l.voices()
	if len(voices) == 0 {
		return Wait{}
	}
	terms := func(m *Member) Part { return m.Declaration.level(l.depth) }

	var minimum, required, preferred Wait
	l.Min, minimum = agree(voices, minKey, func(m *Member) Minimum { return terms(m).Min })
	l.Topology.Required, required = agree(voices, KeyRequiredTopology, func(m *Member) string { return terms(m).Topology.Required })
	l.Topology.Preferred, preferred = agree(voices, KeyPreferredTopology, func(m *Member) string { return terms(m).Topology.Preferred })
	l.MinParts = terms(voices[0]).MinParts

	invalid := cmp.Or(minimum, required, preferred)
	if invalid.IsZero() && l.depth == 0 && l.Min == Unstated && l.MinParts == 0 {
		return Waitf(InvalidValue, "%s is not set; set it to the number of pods that must start together", KeyMinCount)
	}
	return invalid
}

func agree[T comparable](voices []*Member, key string, valueOf func(*Member) T) (T, Wait) {
	var agreed, unstated T
	var speaker *Member
	for _, m := range voices {
		switch value := valueOf(m); {
		case value == unstated:
		case speaker == nil:
			agreed, speaker = value, m
		case value != agreed:
			return agreed, Waitf(InvalidValue, "%s is %v on pod %s but %v on pod %s; all members must give the same value",
				key, agreed, speaker.Name, value, m.Name)
		}
	}
	return agreed, Wait{}
}
