package gang

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestReplaces(t *testing.T) {
	group := func(name string, uid types.UID) ID { return ID{Ref: Ref{Kind: "PodGroup", Name: name, UID: uid}} }
	for name, tc := range map[string]struct {
		old, id ID
		want    bool
	}{
		"the group is deleted":       {group("a", "1"), group("a", ""), true},
		"the group is made again":    {group("a", "1"), group("a", "2"), true},
		"the group is the same":      {group("a", "1"), group("a", "1"), false},
		"the group is seen at last":  {group("a", ""), group("a", "1"), false},
		"the group has another name": {group("a", "1"), group("b", "2"), false},
	} {
		if got := tc.id.Replaces(tc.old); got != tc.want {
			t.Errorf("%s: %t, want %t", name, got, tc.want)
		}
	}
}

func TestMessages(t *testing.T) {
	job := Ref{Kind: "Job", Name: "train"}
	for name, tc := range map[string]struct {
		declaration  Declaration
		figures      string
		member, gang string
	}{
		"figures go to the gang alone": {
			declaration: Declaration{Gang: ID{Ref: Ref{Name: "ring"}}}, figures: "2 of 3 pods fit.",
			member: `Gang "ring" waits: no room.`,
			gang:   `Gang "ring" waits: 2 of 3 pods fit.`,
		},
		"without figures the gang gets the cause": {
			declaration: Declaration{Gang: ID{Ref: job, Part: "workers"}},
			member:      `Gang "train" (Job, workers) waits: no room.`,
			gang:        `Gang "train" (Job, workers) waits: no room.`,
		},
		"an inferred gang gets no advice for that alone": {
			declaration: Declaration{Gang: ID{Ref: job}, Inferred: true}, figures: "2 of 3 pods fit.",
			member: `Gang "train" (Job) waits: no room.`,
			gang:   `Gang "train" (Job) waits: 2 of 3 pods fit.`,
		},
	} {
		w := Wait{Reason: NoRoom, Cause: "no room", Figures: tc.figures}
		if got := w.MemberMessage(tc.declaration); got != tc.member {
			t.Errorf("%s: a member reads %q, want %q", name, got, tc.member)
		}
		if got := w.GangMessage(tc.declaration); got != tc.gang {
			t.Errorf("%s: the gang reads %q, want %q", name, got, tc.gang)
		}
	}
}

func TestAbridge(t *testing.T) {
	for want, items := range map[string][]string{
		"a, b, c":            {"a", "b", "c"},
		"a, b, c and 1 more": {"a", "b", "c", "d"},
	} {
		if got := Abridge(items); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
