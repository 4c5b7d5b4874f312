package contention

import (
	"testing"

	"muster.dev/muster/pkg/gang"
)

func id(name string) gang.ID { return gang.ID{Ref: gang.Ref{Name: name}} }

func rank(priority int32, created int) gang.Rank {
	return gang.Rank{Priority: priority, Created: in(created)}
}

func TestBars(t *testing.T) {
	owner, older, younger := id("owner"), rank(0, -20), rank(0, -5)
	reservation := Claim{Purpose: Reservation, Until: in(10)}
	for name, tc := range map[string]struct {
		claim  Claim
		seeker Seeker
		want   bool
	}{
		"younger work":                  {reservation, Seeker{Rank: younger}, true},
		"work of the same rank":         {reservation, Seeker{Rank: rank(0, -10)}, true},
		"older work":                    {reservation, Seeker{Rank: older}, false},
		"older work of lower priority":  {reservation, Seeker{Rank: rank(-1, -20)}, true},
		"higher priority":               {reservation, Seeker{Rank: rank(1, -5)}, false},
		"a partly placed gang":          {reservation, Seeker{Rank: gang.Rank{Standing: gang.PartlyPlaced, Created: now}}, false},
		"the owner":                     {reservation, Seeker{Gang: owner, Rank: younger}, false},
		"backfill that ends in time":    {reservation, Seeker{Rank: younger, Ends: in(10)}, false},
		"backfill that ends too late":   {reservation, Seeker{Rank: younger, Ends: in(11)}, true},
		"backfill without a forecast":   {Claim{Purpose: Reservation}, Seeker{Rank: younger, Ends: in(1)}, true},
		"queued work":                   {reservation, Seeker{Rank: younger, Queued: true}, true},
		"queued work that is spared":    {Claim{Purpose: Reservation, SparesQueued: true}, Seeker{Rank: younger, Queued: true}, false},
		"only queued work is spared":    {Claim{Purpose: Reservation, SparesQueued: true}, Seeker{Rank: younger}, true},
		"freed room bars older work":    {Claim{Purpose: Preemption}, Seeker{Rank: older}, true},
		"freed room has no backfill":    {Claim{Purpose: Preemption, Until: in(10)}, Seeker{Rank: younger, Ends: in(1)}, true},
		"higher priority takes it":      {Claim{Purpose: Preemption}, Seeker{Rank: rank(1, -5)}, false},
		"a replacement gets its room":   {Claim{Purpose: Replacement}, Seeker{Gang: owner, Rank: younger}, false},
		"a start bars the gang's other": {Claim{Purpose: Start}, Seeker{Gang: owner, Rank: younger}, true},
	} {
		tc.claim.Gang, tc.claim.Rank = owner, rank(0, -10)
		if got := tc.claim.Bars(tc.seeker); got != tc.want {
			t.Errorf("%s: barred is %v, want %v", name, got, tc.want)
		}
		if got := tc.claim.Backfills(tc.seeker); got != (name == "backfill that ends in time") {
			t.Errorf("%s: backfills is %v", name, got)
		}
	}
}
