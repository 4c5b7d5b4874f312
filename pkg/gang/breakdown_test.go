package gang

import (
	"fmt"
	"slices"
	"testing"
)

func TestBreakdown(t *testing.T) {
	for name, tc := range map[string]struct {
		members []Member
		// want has the name, and the required, placed and pending members of each line.
		want []string
	}{
		"an incomplete gang keeps its minimum": {some(2, Pending, asking(5)), []string{" 5 0 2"}},
		"all is what the owners keep alive":    {some(3, Placed, asking(All), owned("job", 4, 3)), []string{" 3 3 0"}},
		"roles add up to more than the total": {
			slices.Concat(some(1, Placed, asking(1), role("head", 1)), some(1, Pending, asking(1), role("worker", 3))),
			[]string{" 4 1 1", `role "head" 1 1 0`, `role "worker" 3 0 1`},
		},
		"a composite needs only its smallest groups": {
			slices.Concat(some(3, Pending, asking(1), child("a", 3, 1)), some(2, Pending, asking(1), child("b", 2, 1))),
			[]string{" 2 0 5", `PodGroup "a" 3 0 3`, `PodGroup "b" 2 0 2`},
		},
	} {
		var got []string
		for _, line := range Breakdown(tc.members) {
			got = append(got, fmt.Sprintf("%s %d %d %d", line.Name, line.Required, line.Placed, line.Pending))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
