package degraded

import (
	"testing"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

func TestGangIsDegradedWithoutItsDriver(t *testing.T) {
	driver := func(minimum gang.Minimum, lostAt int, states ...gang.State) Driver {
		var d Driver
		for _, state := range states {
			d.Members = append(d.Members, gang.Member{State: state, Declaration: gang.Declaration{Min: minimum}})
		}
		if d.Tally = gang.Count(d.Members); lostAt > 0 {
			d.Losses = []Loss{{Cause: Failed, At: minute(lostAt)}}
		}
		return d
	}
	for name, tc := range map[string]struct {
		driver    Driver
		finishing bool
		want      Cause
	}{
		"it is gone":                {driver: driver(1, 5), want: Failed},
		"one of two is gone":        {driver: driver(2, 5, gang.Placed), want: Failed},
		"only a replacement shows":  {driver: driver(1, 0, gang.Pending), want: Lost},
		"it has been replaced":      {driver: driver(1, 5, gang.Placed)},
		"it has succeeded since":    {driver: driver(1, 5, gang.Succeeded)},
		"the owner is finishing":    {driver: driver(1, 5), finishing: true},
		"an earlier one was lost":   {driver: driver(1, 1)},
		"nothing shows it has gone": {driver: driver(1, 0)},
	} {
		worker := gang.Member{State: gang.Placed, Created: minute(2), Declaration: gang.Declaration{
			Min: 1, Driver: gang.ID{Part: "leader"}, Tenure: gang.RestartInfo{Finishing: tc.finishing},
		}}
		workers := contention.PartialGang{Tally: gang.Count([]gang.Member{worker}), Members: []contention.Member{{Member: worker}}}
		if got := Diagnose(Evidence{PartialGang: workers, Driver: tc.driver}).Cause; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
