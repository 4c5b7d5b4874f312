package lifecycle_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster.dev/muster/internal/simcluster"
)

func (s *scenario) showDegraded() {
	var lines []string
	for _, d := range s.Machine().Degradations() {
		lines = append(lines, fmt.Sprintf("degraded since %v with %s idle, %s: %s", d.Since.Sub(simcluster.Epoch), placements(d.Bound), d.Cause, d.Text))
	}
	slices.Sort(lines)
	fmt.Fprintln(&s.out, cmp.Or(strings.Join(lines, "\n"), "no gang is degraded"))
}
