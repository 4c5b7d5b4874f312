package gang

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestGangIsCountedUpToEachLimitAndRefusedPastIt(t *testing.T) {
	each := func(n int, part func(name string) memberOption) (members []Member) {
		for i := range n {
			members = append(members, some(1, Pending, part(fmt.Sprint(i)))...)
		}
		return members
	}
	for name, tc := range map[string]struct {
		limit   int
		members func(n int) []Member
	}{
		"members": {MaxMembers, func(n int) []Member { return append(some(n, Pending), some(1, Succeeded)...) }},
		"roles":   {MaxRoles, func(n int) []Member { return each(n, func(name string) memberOption { return role(name, 1) }) }},
		"groups":  {MaxGroups, func(n int) []Member { return each(n, func(name string) memberOption { return child(name, 1, 2) }) }},
	} {
		t.Run(name, func(t *testing.T) {
			if wait := count(2, tc.members(tc.limit)).Wait; !wait.IsZero() {
				t.Errorf("at the limit: %+v", wait)
			}
			if wait := count(2, tc.members(tc.limit+1)).Wait; wait.Reason != InvalidValue || !strings.Contains(wait.Cause, fmt.Sprint("more than ", tc.limit)) {
				t.Errorf("past the limit: %+v", wait)
			}
		})
	}
}

func TestGroupsOfTwoKindsMayShareAName(t *testing.T) {
	nested := func(m *Member) {
		m.Declaration.MinParts = 2
		m.Declaration.Parts = []Part{{Kind: "CompositePodGroup", Name: "a", MinParts: 1}, {Kind: "PodGroup", Name: "b", Min: 1}}
	}
	if tally := count(Unstated, some(1, Pending, child("a", 1, 2)), some(1, Pending, nested)); tally.Need != 2 || !tally.Wait.IsZero() {
		t.Errorf("need %d, wait %+v; want both groups to start", tally.Need, tally.Wait)
	}
}

func TestMessageKeepsItsCauseAndItsLength(t *testing.T) {
	long := strings.Repeat("é", MaxMessageLength)
	message := Waitf(InvalidValue, "the cause is \xff%s", long).MemberMessage(Declaration{Gang: ID{Ref: Ref{Kind: long, Name: long}, Part: long}})
	if len(message) > MaxMessageLength || !utf8.ValidString(message) || !strings.Contains(message, "the cause is") {
		t.Errorf("the message has %d bytes: %.100q", len(message), message)
	}
}
