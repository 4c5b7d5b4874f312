package gang

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
)

func at(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0) }

type memberOption func(*Member)

// some returns n members that were created at second 0.
func some(n int, state State, options ...memberOption) []Member {
	m := Member{State: state, Created: at(0), Bound: at(0)}
	for _, apply := range options {
		apply(&m)
	}
	return slices.Repeat([]Member{m}, n)
}

func created(second int) memberOption {
	return func(m *Member) { m.Created, m.Bound = at(second), at(second) }
}
func bound(second int) memberOption { return func(m *Member) { m.Bound = at(second) } }
func priority(p int32) memberOption { return func(m *Member) { m.Priority = p } }
func asking(n Minimum) memberOption { return func(m *Member) { m.Declaration.Min = n } }
func stopped(w Wait) memberOption   { return func(m *Member) { m.Declaration.Problem = w } }

func lived(from, to int) memberOption {
	return func(m *Member) { m.Created, m.Bound, m.Finished = at(from), at(from), at(to) }
}

func owned(owner types.UID, full, now int) memberOption {
	return func(m *Member) { m.Declaration.Headcount = Replicas{Owner: owner, Full: full, Now: now} }
}

// count names the members p0, p1, ... and gives the minimum to those without one.
func count(minimum Minimum, groups ...[]Member) Tally {
	members := slices.Concat(groups...)
	for i := range members {
		members[i].Name = fmt.Sprint("p", i)
		members[i].UID = types.UID(members[i].Name)
		if members[i].Declaration.Min == Unstated {
			members[i].Declaration.Min = minimum
		}
	}
	return Count(members)
}

func TestCount(t *testing.T) {
	type members = [][]Member
	short := func(cause string) Wait { return Wait{Reason: MembersMissing, Cause: cause} }
	problem := Waitf(WorkloadNotFound, "no such Workload")

	for name, tc := range map[string]struct {
		min     Minimum
		members members
		need    int
		wait    Wait
	}{
		"members above the minimum are not needed": {
			min: 3, members: members{some(5, Pending)}, need: 3,
		},
		"a half-bound gang needs the rest": {
			min: 4, members: members{some(3, Placed), some(1, Pending)}, need: 1,
		},
		"a gang with more than its minimum needs nobody": {
			min: 2, members: members{some(3, Placed), some(1, Pending)},
		},
		"a cluster was shrunk and its minimum was not": {
			min: 4, members: members{some(2, Pending)},
			need: 4, wait: short("only 2 of 4 pods exist"),
		},
		"a gated member does not count": {
			min: 3, members: members{some(2, Pending), some(1, Gated)},
			need: 3, wait: short("only 2 of 3 pods exist, besides 1 with a scheduling gate"),
		},
		"a member that waits for another scheduler does not count": {
			min: 3, members: members{some(1, Placed), some(1, Pending), some(1, Foreign)},
			need: 2, wait: short("only 2 of 3 pods exist, besides 1 with another schedulerName"),
		},
		"a replacement takes the place of a pod that still terminates": {
			min: 3, members: members{some(2, Placed), some(1, Terminating), some(1, Pending)}, need: 1,
		},

		"a replacement starts alone beside a running and a finished sibling": {
			min: 3, members: members{some(1, Placed), some(1, Succeeded, lived(0, 10)), some(1, Pending, created(20))}, need: 1,
		},
		"once nothing runs, the next pods start as a whole gang": {
			min: 3, members: members{some(3, Succeeded, lived(0, 10)), some(1, Pending, created(20))},
			need: 3, wait: short("only 1 of 3 pods exist, besides 3 finished"),
		},
		"a half-bound second run owes nothing to the first": {
			min: 3, members: members{some(3, Succeeded, lived(0, 10)), some(1, Placed, created(11)), some(2, Pending, created(11))}, need: 2,
		},
		"nor does one that waited while the first ran, and was bound as that ended": {
			min: 3, members: members{some(3, Succeeded, lived(0, 10)), some(1, Placed, bound(10)), some(2, Pending)}, need: 2,
		},
		"a run lasts while its members' lives overlap": {
			min: 4, members: members{
				some(1, Succeeded, lived(0, 10)), some(1, Succeeded, lived(5, 30)),
				some(1, Placed, created(20)), some(1, Pending, created(40)),
			}, need: 1,
		},
		"a member that was bound with the others belongs to their run": {
			min: 3, members: members{some(1, Succeeded), some(1, Placed), some(1, Pending)}, need: 1,
		},

		"all means the owner's size, not the pods seen so far": {
			min: All, members: members{some(3, Pending, owned("job", 4, 4))},
			need: 4, wait: short("only 3 of 4 pods exist"),
		},
		"all adds up each owner once, and each pod without one": {
			min: All, members: members{some(2, Pending, owned("a", 2, 2)), some(3, Pending, owned("b", 3, 3)), some(1, Pending)}, need: 6,
		},
		"one index has succeeded and the other is replaced": {
			min: All, members: members{some(1, Succeeded, lived(0, 10), owned("job", 2, 1)), some(1, Pending, created(20), owned("job", 2, 1))}, need: 1,
		},
		"finished work is not taken off twice": {
			min: All, members: members{
				some(1, Succeeded, lived(0, 10), owned("job", 4, 3)), some(1, Placed, owned("job", 4, 3)), some(2, Pending, owned("job", 4, 3)),
			}, need: 2,
		},
		"the last wave is smaller than the minimum": {
			min: 4, members: members{some(1, Pending, owned("job", 4, 1))}, need: 1,
		},
		"a minimum that the owner can never fill is not lowered": {
			min: 4, members: members{some(2, Pending, owned("job", 2, 2))},
			need: 4, wait: short("only 2 of 4 pods exist; their owners run at most 2 at once"),
		},
		"the owner of a terminating pod adds nothing": {
			min: All, members: members{some(2, Terminating, owned("old", 2, 2)), some(2, Pending, owned("new", 2, 2))}, need: 2,
		},

		"one member states the minimum for all": {
			members: members{some(1, Pending), some(1, Pending, asking(3)), some(1, Pending)}, need: 3,
		},
		"nobody states the minimum": {
			members: members{some(2, Pending)},
			wait:    Waitf(InvalidValue, "muster.dev/min-count is not set; set it to the number of pods that must start together"),
		},
		"members disagree on the minimum": {
			min: 2, members: members{some(1, Pending), some(1, Pending, asking(All))},
			wait: Waitf(InvalidValue, "muster.dev/min-count is 2 on pod p0 but all on pod p1; all members must give the same value"),
		},
		"a corrected minimum need not reach the pods that run": {
			min: 3, members: members{some(2, Placed, asking(9)), some(1, Pending)}, need: 1,
		},
		"one member's problem stops the others": {
			min: 2, members: members{some(2, Pending), some(1, Pending, stopped(problem))}, wait: problem,
		},
		"a problem leaves with its pod": {
			min: 2, members: members{some(1, Terminating, stopped(problem)), some(2, Pending)}, need: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := count(tc.min, tc.members...)
			if got.Need != tc.need || got.Wait != tc.wait {
				t.Errorf("need %d, wait %#v\nwant %d, wait %#v", got.Need, got.Wait, tc.need, tc.wait)
			}
		})
	}
}

func TestGangPriority(t *testing.T) {
	group := func(m *Member) { m.Declaration.Priority = Priority{Value: 0, Set: true} }
	for name, tc := range map[string]struct {
		members []Member
		want    int32
	}{
		"the highest member's":         {slices.Concat(some(1, Pending, priority(1)), some(1, Placed, priority(7)), some(1, Pending)), 7},
		"below zero if all are":        {slices.Concat(some(1, Pending, priority(-9)), some(1, Pending, priority(-5))), -5},
		"not that of members who left": {slices.Concat(some(1, Succeeded, priority(9)), some(1, Terminating, priority(9)), some(2, Pending, priority(1))), 1},
		"the group's, even if lower":   {some(2, Pending, priority(9), group), 0},
	} {
		if got := count(2, tc.members).Priority; got != tc.want {
			t.Errorf("%s: priority %d, want %d", name, got, tc.want)
		}
	}
}

func TestGangIsAsOldAsItsOldestPendingMember(t *testing.T) {
	got := count(3, some(1, Placed), some(1, Pending, created(9)), some(1, Pending, created(5))).Since
	if !got.Equal(at(5)) {
		t.Errorf("since %v, want %v", got, at(5))
	}
}

func randomGang(r *rand.Rand) []Member {
	minimum := []Minimum{All, 1, 3, 5}[r.IntN(4)]
	owners := []Replicas{{}, {Owner: "a", Full: 3, Now: 1 + r.IntN(3)}, {Owner: "b", Full: 2, Now: 2}}
	members := make([]Member, 1+r.IntN(9))
	for i := range members {
		m := &members[i]
		m.Name, m.Priority, m.Created = fmt.Sprint("p", i), r.Int32N(3), at(r.IntN(8))
		m.UID, m.Bound = types.UID(m.Name), m.Created
		m.State = []State{Pending, Pending, Placed, Placed, Succeeded, Succeeded, Gated, Foreign, Terminating}[r.IntN(9)]
		if m.State == Succeeded && r.IntN(5) > 0 {
			m.Finished = m.Created.Add(time.Duration(r.IntN(4)) * time.Second)
		}
		m.Declaration = Declaration{Min: minimum, Headcount: owners[r.IntN(3)]}
		if r.IntN(10) == 0 {
			m.Declaration.Min = Minimum(r.IntN(3))
		}
	}
	return members
}

func TestCountIgnoresTheOrderOfMembers(t *testing.T) {
	// Whose declaration is taken, and which ones a disagreement names, may differ.
	anonymous := func(tally Tally) Tally {
		tally.Declaration.Headcount = Replicas{}
		tally.ByRank = nil // Members without a rank keep the order in which they are given.
		if tally.Goal != nil {
			slices.Sort(tally.Goal.Members)
		}
		if tally.Wait.Reason == InvalidValue {
			tally.Declaration.Min, tally.Wait.Cause = Unstated, ""
		}
		return tally
	}
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		members := randomGang(r)
		want := anonymous(Count(members))
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		if diff := cmp.Diff(want, anonymous(Count(members))); diff != "" {
			t.Fatalf("seed %d (-before +after a shuffle):\n%s", seed, diff)
		}
	}
}

func TestPlacingWhatAGangNeedsSatisfiesIt(t *testing.T) {
	for seed := range uint64(2000) {
		members := randomGang(rand.New(rand.NewPCG(seed, 0)))
		for i := range members {
			members[i].Declaration.Min = Minimum(1 + seed%5)
		}
		before := Count(members)
		if !before.Wait.IsZero() {
			continue
		}
		left := before.Need
		for i := range members {
			if left > 0 && members[i].State == Pending {
				members[i].State = Placed
				left--
			}
		}
		if after := Count(members); left != 0 || after.Need != 0 || !after.Wait.IsZero() {
			t.Fatalf("seed %d: of %d needed, %d were not there to place; the tally is then %+v", seed, before.Need, left, after)
		}
	}
}
