package gang

import "cmp"

// The limits of a gang. They are well above real use, and keep one gang from costing all others their time.
const (
	// MaxMinimum is the largest minimum that a gang may ask for, and MaxMembers the most pods that it may have.
	MaxMinimum = 100_000
	MaxMembers = MaxMinimum
	// MaxRoles is the most roles of a gang or of a group in it, and MaxGroups the most children of a composite group.
	MaxRoles  = 1000
	MaxGroups = 10_000
	// MaxValueLength is the most characters of a name or a value. No object has a longer name.
	MaxValueLength = 253
	// MaxMessageLength is the most bytes of a message.
	MaxMessageLength = 4096
)

// checkLimits is here, and not in each source, so that it covers every way of declaring a gang, and
// also totals that no single pod shows.
func (l *level) checkLimits(minimum int) Wait {
	subject := cmp.Or(l.name(), "it")
	switch {
	case minimum > MaxMinimum:
		return Waitf(InvalidValue, "%s needs more than %d pods, which is the limit", subject, MaxMinimum)
	case len(l.members)-l.states[Succeeded]-l.states[Terminating] > MaxMembers:
		return Waitf(InvalidValue, "%s has more than %d pods, which is the limit", subject, MaxMembers)
	case l.MinParts == 0 && len(l.parts) > MaxRoles:
		return Waitf(InvalidValue, "%s has more than %d roles, which is the limit", subject, MaxRoles)
	case len(l.parts) > MaxGroups:
		return Waitf(InvalidValue, "%s has more than %d groups, which is the limit", subject, MaxGroups)
	}
	return Wait{}
}
