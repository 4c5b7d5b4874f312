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
	reservation := HoldTerms{Purpose: Reservation, Until: in(10)}
	for name, tc := range map[string]struct {
		terms     HoldTerms
		requester Requester
		want      bool
	}{
		"younger work":                  {reservation, Requester{Rank: younger}, true},
		"work of the same rank":         {reservation, Requester{Rank: rank(0, -10)}, true},
		"older work":                    {reservation, Requester{Rank: older}, false},
		"older work of lower priority":  {reservation, Requester{Rank: rank(-1, -20)}, true},
		"higher priority":               {reservation, Requester{Rank: rank(1, -5)}, false},
		"a partly placed gang":          {reservation, Requester{Rank: gang.Rank{Standing: gang.PartlyPlaced, Created: now}}, false},
		"the owner":                     {reservation, Requester{Gang: owner, Rank: younger}, false},
		"backfill that ends in time":    {reservation, Requester{Rank: younger, Ends: in(10)}, false},
		"backfill that ends too late":   {reservation, Requester{Rank: younger, Ends: in(11)}, true},
		"backfill without a forecast":   {HoldTerms{Purpose: Reservation}, Requester{Rank: younger, Ends: in(1)}, true},
		"queued work":                   {reservation, Requester{Rank: younger, Queued: true}, true},
		"queued work that is spared":    {HoldTerms{Purpose: Reservation, SparesQueued: true}, Requester{Rank: younger, Queued: true}, false},
		"only queued work is spared":    {HoldTerms{Purpose: Reservation, SparesQueued: true}, Requester{Rank: younger}, true},
		"freed room bars older work":    {HoldTerms{Purpose: Preemption}, Requester{Rank: older}, true},
		"freed room has no backfill":    {HoldTerms{Purpose: Preemption, Until: in(10)}, Requester{Rank: younger, Ends: in(1)}, true},
		"higher priority takes it":      {HoldTerms{Purpose: Preemption}, Requester{Rank: rank(1, -5)}, false},
		"a replacement gets its room":   {HoldTerms{Purpose: Replacement}, Requester{Gang: owner, Rank: younger}, false},
		"a start bars the gang's other": {HoldTerms{Purpose: Start}, Requester{Gang: owner, Rank: younger}, true},
	} {
		tc.terms.Gang, tc.terms.Rank = owner, rank(0, -10)
		if got := tc.terms.Bars(tc.requester); got != tc.want {
			t.Errorf("%s: barred is %v, want %v", name, got, tc.want)
		}
		if got := tc.terms.Backfills(tc.requester); got != (name == "backfill that ends in time") {
			t.Errorf("%s: backfills is %v", name, got)
		}
	}
}

func TestWhoMayUseNewNodes(t *testing.T) {
	earlier, later, urgent := rank(5, -20), rank(5, -5), rank(6, -5)
	for name, tc := range map[string]struct {
		purpose   Purpose
		requester Requester
		want      bool
	}{
		"earlier work":                 {Provisioning, Requester{Rank: earlier}, true},
		"an earlier gang that asks":    {Provisioning, Requester{Rank: earlier, AsksForNodes: true}, false},
		"a later gang that asks":       {Provisioning, Requester{Rank: later, AsksForNodes: true}, true},
		"a higher priority":            {Provisioning, Requester{Rank: urgent}, false},
		"the same, in a daemon's room": {Daemon, Requester{Rank: urgent}, true},
		"a daemon":                     {Daemon, Requester{Rank: later, IsDaemon: true}, false},
	} {
		terms := HoldTerms{Purpose: tc.purpose, Gang: id("owner"), Rank: rank(5, -10)}
		if got := terms.Bars(tc.requester); got != tc.want {
			t.Errorf("%s: barred is %v, want %v", name, got, tc.want)
		}
	}
}

func TestSparesEquals(t *testing.T) {
	for _, purpose := range Purposes {
		if purpose == Daemon {
			continue // It has no priority.
		}
		for name, tc := range map[string]struct {
			rank gang.Rank
			want bool
		}{
			"lower priority":          {rank(4, -20), true},
			"equal priority, younger": {rank(5, -5), false},
			"equal priority, older":   {rank(5, -20), false},
			"higher priority":         {rank(6, -5), false},
		} {
			terms := HoldTerms{Purpose: purpose, Gang: id("owner"), Rank: rank(5, -10), SparesEquals: true}
			if got := terms.Bars(Requester{Gang: id("other"), Rank: tc.rank}); got != tc.want {
				t.Errorf("%s, %s: barred is %v, want %v", purpose, name, got, tc.want)
			}
		}
	}
}
