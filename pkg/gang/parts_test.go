package gang

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func role(name string, minimum Minimum) memberOption {
	return func(m *Member) {
		m.Declaration.Parts = append(m.Declaration.Parts, Part{Kind: RoleKind, Name: name, Min: minimum})
	}
}

// child puts a member in a PodGroup under a composite that needs some of its groups.
func child(name string, minimum Minimum, groups int) memberOption {
	return func(m *Member) {
		m.Declaration.MinParts, m.Declaration.Parts = groups, []Part{{Kind: "PodGroup", Name: name, Min: minimum}}
	}
}

func TestParts(t *testing.T) {
	type members = [][]Member
	type uids = []types.UID
	for name, tc := range map[string]struct {
		min     Minimum
		members members
		need    int
		// starts may start together, and alone may not.
		starts, alone  uids
		surplus        int
		wait, stranded string
	}{
		"the total is not enough without each role": {
			min: 2, members: members{some(1, Pending, role("head", 1)), some(2, Pending, role("worker", 1))},
			need: 2, starts: uids{"p0", "p2"}, alone: uids{"p1", "p2"},
		},
		"roles that ask for more than the total get it": {
			min: 1, members: members{some(2, Pending, role("a", 2)), some(1, Pending, role("b", 1))},
			need: 3, starts: uids{"p0", "p1", "p2"}, alone: uids{"p0", "p1"},
		},
		"a role that has its minimum adds to the total": {
			min: 3, members: members{some(1, Placed, role("a", 1)), some(1, Pending, role("a", 1)), some(1, Placed, role("b", 1))},
			need: 1, starts: uids{"p1"},
		},
		"the replacement of a role is needed although the total is met": {
			min: 2, members: members{some(2, Placed, role("worker", 1)), some(1, Pending, role("head", 1)), some(1, Pending, role("worker", 1))},
			need: 1, starts: uids{"p2"}, alone: uids{"p3"},
		},
		"a role of an earlier run asks for nothing": {
			min: 1, members: members{some(1, Succeeded, lived(0, 1), role("old", 1)), some(1, Pending)}, need: 1, starts: uids{"p1"},
		},
		"a gated role is missing": {
			min: 1, members: members{some(1, Gated, role("head", 1)), some(1, Pending)},
			need: 1, wait: `only 0 of 1 pods of role "head" exist, besides 1 with a scheduling gate`,
		},
		"a role's members disagree": {
			min: 1, members: members{some(1, Pending, role("a", 1)), some(1, Pending, role("a", 2))},
			wait: "muster.dev/role-min-count is 1 on pod p0 but 2 on pod p1; all members must give the same value",
		},
		"any complete groups will do, but no part of another": {
			members: members{some(2, Pending, child("a", 2, 1)), some(3, Pending, child("b", 3, 1)), some(1, Pending, child("c", 2, 1))},
			need:    2, starts: uids{"p2", "p3", "p4"}, alone: uids{"p0", "p1", "p2"}, stranded: `only 1 of 2 pods of PodGroup "c" exist`,
		},
		"too few groups are complete": {
			members: members{some(2, Pending, child("a", 2, 2)), some(1, Pending, child("b", 2, 2))},
			wait:    `only 1 of 2 groups are complete: only 1 of 2 pods of PodGroup "b" exist`,
		},
		"after the minimum, a further group starts whole and a further pod alone": {
			members: members{some(1, Placed, child("a", 1, 1)), some(1, Pending, child("a", 1, 1)), some(2, Pending, child("b", 2, 1))},
			need:    2, surplus: 1, starts: uids{"p2", "p3"}, alone: uids{"p2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := count(tc.min, tc.members...)
			if got.Need != tc.need || len(got.Surplus) != tc.surplus || got.Wait.Cause != tc.wait || got.Stranded.Cause != tc.stranded {
				t.Errorf("need %d, surplus %v, wait %q, stranded %q", got.Need, got.Surplus, got.Wait.Cause, got.Stranded.Cause)
			}
			if tc.starts != nil && !got.Completes(tc.starts) {
				t.Errorf("%v may not start", tc.starts)
			}
			if got.Completes(tc.alone) && tc.alone != nil {
				t.Errorf("%v may start", tc.alone)
			}
		})
	}
}

func TestMargins(t *testing.T) {
	head, workers := some(1, Placed, role("head", 1)), some(4, Placed, role("worker", 1))
	tally := count(3, head, workers)
	for member, want := range map[*Member]map[string]int{&head[0]: {"/ ": 2, "/ /role head": 0}, &workers[0]: {"/ ": 2, "/ /role worker": 3}} {
		if got := maps.Collect(tally.Margins(&member.Declaration)); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got := maps.Collect(count(6, head, workers).Margins(&head[0].Declaration)); len(got) > 0 {
		t.Errorf("a gang without its minimum has the margins %v", got)
	}
}
