package sources

import (
	"fmt"
	"math"
	"unicode/utf8"

	"muster.dev/muster/pkg/gang"
)

func tooLong(value string) bool {
	return utf8.RuneCountInString(value) > gang.MaxValueLength
}

// CheckRoles is for an object's Validate. It refuses roles that are too many, or have too long a name.
func CheckRoles[T any](roles []T, name func(T) string) error {
	if len(roles) > gang.MaxRoles {
		return fmt.Errorf("it has %d roles; the limit is %d", len(roles), gang.MaxRoles)
	}
	for _, role := range roles {
		if tooLong(name(role)) {
			return fmt.Errorf("the name of its role %.63q has more than %d characters", name(role), gang.MaxValueLength)
		}
	}
	return nil
}

// Pods multiplies two counts from another project's object. A negative one counts
// as zero. The result is capped far above any limit, so that sums cannot overflow.
func Pods(sets, each int32) int {
	return int(min(int64(max(sets, 0))*int64(max(each, 0)), math.MaxInt32))
}
