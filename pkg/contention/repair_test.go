package contention

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

func member(state gang.State, created int, changes ...func(*Member)) Member {
	m := Member{Member: gang.Member{State: state, Created: in(created)}, Controlled: true, Ours: true}
	m.Declaration.Min, m.Declaration.Headcount = 3, gang.Replicas{Owner: "job", Full: 3, Now: 3}
	for _, change := range changes {
		change(&m)
	}
	return m
}

// bound is a member that was created at minute -1 and bound at minute 0.
func bound(changes ...func(*Member)) Member {
	m := member(gang.Placed, -1, changes...)
	m.Bound = now
	return m
}

func TestObstacleGivesOnlyTheOwnersRemedy(t *testing.T) {
	for remedy, want := range map[string]string{"": "and give up", "allow more": "and give up; allow more"} {
		m := bound(func(m *Member) { m.Declaration.Tenure = gang.RestartInfo{Limited: true, Remedy: remedy} })
		if got := obstacle([]Member{m}, nil); !strings.HasSuffix(got, want) {
			t.Errorf("the obstacle is %q, want it to end with %q", got, want)
		}
	}
}

func TestDecideRepair(t *testing.T) {
	type members = []Member
	type changes = []func(*Member)
	const stopped, down = "its start stopped at 2 of its 3 pods", "it is down to 2 of its 3 pods"
	all := func(m *Member) { m.Declaration.DeclareInseparable(true) }
	unedited := func(m *Member) { m.Declaration.Tenure.Unedited = true }
	four := func(m *Member) { m.Declaration.Headcount = gang.Replicas{Owner: "job", Full: 4, Now: 4} }
	retries := func(n int) func(*Member) {
		return func(m *Member) { m.Declaration.Tenure = gang.RestartInfo{Limited: true, Retries: n} }
	}
	original, later := member(gang.Pending, -1), member(gang.Pending, 60)
	lost := History{Ran: true, Lost: in(1)}

	for name, tc := range map[string]struct {
		// others are beside two bound members, and every changes them all.
		others  members
		every   changes
		history History
		short   time.Time
		// cause is empty for a gang that is not stuck.
		cause, obstacle string
		due             int
	}{
		"a start that stopped":             {others: members{original}, cause: stopped, due: 10},
		"a whole gang":                     {others: members{bound()}},
		"an incomplete gang":               {},
		"one that was seen to run":         {others: members{original}, history: History{Ran: true}},
		"a surplus member":                 {others: members{original, original}},
		"a terminating member":             {others: members{original, member(gang.Terminating, -1)}},
		"a surplus that is to be replaced": {others: members{original}, every: changes{four, unedited}},
		"a pod newer than the binding":     {others: members{later}},
		"a pod of the same second":         {others: members{member(gang.Pending, 0)}, cause: stopped, due: 10},
		"a start that was seen to stop":    {others: members{later}, history: History{Cut: true}, cause: stopped, due: 10},
		"a surplus, and no pod was lost":   {others: members{original, original}, every: changes{four, unedited}, cause: stopped, due: 10},
		"a surplus, and one was replaced":  {others: members{original, later}, every: changes{four, unedited}},
		"a surplus, and one is leaving":    {others: members{original, member(gang.Terminating, -1)}, every: changes{four, unedited}},
		"a surplus under a group":          {others: members{original, original}, every: changes{four, unedited, func(m *Member) { m.Declaration.Basis.Name = "group" }}},
		"a surplus between two owners":     {others: members{member(gang.Pending, -1, func(m *Member) { m.Declaration.Headcount.Owner = "other" })}},
		"a surplus that may have shrunk":   {others: members{original, original}, every: changes{four}},

		"the second round waits twice as long": {others: members{original}, history: History{Rounds: 1, LastRound: in(-2)}, cause: stopped, due: 18},
		"the third four times":                 {others: members{original}, history: History{Rounds: 2, LastRound: in(-2)}, cause: stopped, due: 38},
		"the delay has a bound":                {others: members{original}, history: History{Rounds: 99, LastRound: in(-2)}, cause: stopped, due: 158},
		"an old round shortens nothing":        {others: members{original}, history: History{Rounds: 1, LastRound: in(-99)}, cause: stopped, due: 10},

		"a loss":                            {others: members{later}, history: lost},
		"a loss, where all is inferred":     {others: members{later}, history: lost, every: changes{func(m *Member) { m.Declaration.Inseparable = true }}},
		"a loss, where all is declared":     {others: members{later}, history: lost, every: changes{all}, cause: down, due: 70},
		"a loss before a restart":           {others: members{later}, every: changes{all, unedited}, cause: down, due: 70},
		"an old surplus does not date it":   {others: members{original, later}, history: lost, every: changes{all}, cause: down, due: 70},
		"nor does a later one":              {others: members{later}, history: History{Ran: true, Lost: in(90)}, every: changes{all}, cause: down, due: 100},
		"nor stand for a replacement":       {others: members{original}, history: lost, every: changes{all}},
		"a set that scales up":              {others: members{later}, history: History{Ran: true}, every: changes{all}},
		"a set that gains another owner":    {others: members{member(gang.Pending, 60, func(m *Member) { m.Declaration.Headcount.Owner = "new" })}, every: changes{all, unedited}},
		"a job that says it is finishing":   {others: members{original}, every: changes{func(m *Member) { m.Declaration.Tenure.Finishing = true }}},
		"a job with less work left":         {others: members{original}, every: changes{func(m *Member) { m.Declaration.Headcount.Full, m.Declaration.Headcount.Now = 3, 2 }}},
		"a job with a member that finished": {others: members{later, member(gang.Succeeded, -9)}, history: lost, every: changes{all}},

		"a recorded loss of an edited owner": {others: members{later}, short: in(1), every: changes{all}, cause: down, due: 70},
		"a pod that terminates for ever":     {others: members{member(gang.Terminating, -1)}, short: in(5), every: changes{all}, cause: down, due: 15},
		"a replacement that is refused":      {short: in(5), every: changes{all}, cause: down, due: 15},
		"the same without all":               {short: in(5)},
		"the same without a known loss":      {history: lost, every: changes{all}},
		"an owner that wants no replacement": {short: in(5), every: changes{all, func(m *Member) { m.Declaration.Headcount = gang.Replicas{} }}},

		"bare pods":                                {others: members{original}, every: changes{func(m *Member) { m.Controlled = false }}, cause: stopped, due: 10, obstacle: "no controller is known that would make pod p0"},
		"another scheduler's pods":                 {others: members{original}, every: changes{func(m *Member) { m.Ours = false }}, cause: stopped, due: 10, obstacle: "pod p0 belongs to another"},
		"too few retries":                          {others: members{original}, every: changes{retries(1)}, cause: stopped, due: 10, obstacle: "the owner of pod p1 would count"},
		"a retry that a terminating pod will take": {others: members{member(gang.Terminating, -1)}, short: in(5), every: changes{all, retries(2)}, cause: down, due: 15, obstacle: "the owner of pod p1 would count"},
		"enough retries":                           {others: members{original}, every: changes{retries(2)}, cause: stopped, due: 10},
	} {
		t.Run(name, func(t *testing.T) {
			p := PartialGang{Members: slices.Concat(members{bound(), bound()}, tc.others), History: tc.history, ShortSince: tc.short}
			var counted []gang.Member
			for i := range p.Members {
				m := &p.Members[i]
				m.Name, m.UID = fmt.Sprint("p", i), types.UID(fmt.Sprint(i))
				for _, change := range tc.every {
					change(m)
				}
				counted = append(counted, m.Member)
			}
			p.Tally = gang.Count(counted)

			d, stuck := DecideRepair(p, 10*time.Minute)
			if stuck != (tc.cause != "") || stuck && (!strings.HasPrefix(d.Cause, tc.cause) || d.Due != in(tc.due)) {
				t.Errorf("stuck is %v with %+v, want cause %q, due at %v", stuck, d, tc.cause, in(tc.due))
			}
			if (d.Obstacle == "") != (tc.obstacle == "") || !strings.HasPrefix(d.Obstacle, tc.obstacle) {
				t.Errorf("the obstacle is %q, want %q", d.Obstacle, tc.obstacle)
			}
		})
	}
}
