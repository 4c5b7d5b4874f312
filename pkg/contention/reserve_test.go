package contention

import (
	"strings"
	"testing"
)

func TestReserve(t *testing.T) {
	for name, tc := range map[string]struct {
		scenario
		awaited string
		want    Forecast
	}{
		"free room first": {scenario{free: []int64{0, 4, 0}, members: gpus(4, 2), pods: pods{
			on("late", 0, 4, ends(20)), on("soon", 2, 4, ends(10)),
		}}, "soon", Forecast{Until: in(10), Awaited: 1, Lacking: 1}},
		"an early end outweighs the number of pods": {scenario{free: gpus(0, 2), members: gpus(4, 1), pods: pods{
			on("late", 0, 4, ends(20)), on("a", 1, 2, ends(15)), on("b", 1, 2, ends(5)),
		}}, "a b", Forecast{Until: in(15), Awaited: 2, Lacking: 1}},
		"any declared end comes before none": {scenario{free: gpus(0, 2), members: gpus(4, 1), pods: pods{
			on("silent", 0, 4), on("late", 1, 4, ends(9999)),
		}}, "late", Forecast{Until: in(9999), Awaited: 1, Lacking: 1}},
		"an end that has passed says nothing": {scenario{free: gpus(0, 2), members: gpus(4, 1), pods: pods{
			on("overdue", 0, 4, ends(-1)), on("late", 1, 4, ends(60)),
		}}, "late", Forecast{Until: in(60), Awaited: 1, Lacking: 1}},
		"then the fewest pods": {scenario{free: []int64{0, 1}, members: gpus(4, 1), pods: pods{
			on("a", 0, 2), on("b", 0, 2), on("c", 1, 3),
		}}, "c", Forecast{Awaited: 1, Lacking: 0.75}},
		"a declared end bounds the wait from below": {scenario{free: gpus(0, 2), members: gpus(4, 2), pods: pods{
			on("silent", 0, 4), on("declared", 1, 4, ends(10)),
		}}, "silent declared", Forecast{Until: in(10), Awaited: 2, Lacking: 2}},
		"a leaving pod is first, whatever it declared": {scenario{free: gpus(0, 2), members: gpus(4, 1), pods: pods{
			on("soon", 0, 4, ends(1)), on("gone", 1, 4, leaving, ends(60)),
		}}, "gone", Forecast{Awaited: 1, Lacking: 1}},
		"pods that never end are in the way": {scenario{free: []int64{0, 2}, members: gpus(4, 2), pods: pods{
			on("a", 0, 4, ends(1)),
		}}, noPlan, Forecast{}},
	} {
		t.Run(name, func(t *testing.T) {
			got, found := Reserve(&tc.scenario, tc.problem())
			awaited := strings.Join(tc.names(tc.planned), " ")
			if !found {
				awaited += noPlan
			}
			if awaited != tc.awaited || got != tc.want {
				t.Errorf("waits for %q with %+v, want %q with %+v", awaited, got, tc.awaited, tc.want)
			}
		})
	}
}
