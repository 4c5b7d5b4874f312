package degraded

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }

func TestLossOf(t *testing.T) {
	const deleted = "metadata: {deletionTimestamp: '2026-01-01T00:06:00Z', deletionGracePeriodSeconds: 60}, "
	disrupted := func(reason string) string {
		return "status: {phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: " + reason + ", lastTransitionTime: '2026-01-01T00:04:00Z'}]}"
	}
	const crashed = "status: {phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: '2026-01-01T00:03:00Z'}}}]}"
	restarted := func(at string) string {
		return "status: {containerStatuses: [{restartCount: 1, lastState: {terminated: {exitCode: 1, reason: Error, finishedAt: '2026-01-01T" + at + "Z'}}}]}"
	}
	for _, tc := range []struct {
		pod   string
		down  bool
		cause Cause
		text  string
		at    int
	}{
		{pod: "status: {phase: Running}"},
		{pod: deleted + "status: {phase: Succeeded}"},
		{crashed, false, Failed, "pod p failed on node n (OOMKilled, exit code 137)", 3},
		{crashed, true, Failed, "pod p failed on node n (OOMKilled, exit code 137)", 3},
		{deleted + crashed, false, Deleted, "pod p was deleted from node n", 5},
		{pod: restarted("00:04:00")},
		{deleted + restarted("00:04:00"), false, Failed, "pod p failed on node n (Error, exit code 1)", 4},
		{deleted + restarted("00:01:00"), false, Deleted, "pod p was deleted from node n", 5},
		{deleted + restarted("00:05:10"), false, Deleted, "pod p was deleted from node n", 5},
		{deleted, true, NodeDied, "pod p was lost when node n died", 5},
		{disrupted("DeletionByPodGC"), false, NodeDied, "pod p was lost when node n died", 4},
		{deleted + disrupted("DeletionByTaintManager"), false, NodeDied, "pod p was lost when node n died, or got a NoExecute taint", 4},
		{deleted + disrupted("PreemptionByScheduler"), true, Preempted, "pod p was preempted on node n", 4},
		{deleted + disrupted("EvictionByEvictionAPI"), false, Evicted, "pod p was evicted from node n", 4},
		{"status: {phase: Failed, reason: Evicted}", false, Evicted, "pod p was evicted from node n", 9},
		{"status: {phase: Failed, reason: OutOfcpu}", false, Rejected, "pod p was rejected by node n (OutOfcpu)", 9},
		{deleted + "status: {conditions: [{type: DisruptionTarget, status: 'False', reason: PreemptionByScheduler}]}", false, Deleted, "pod p was deleted from node n", 5},
	} {
		var pod v1.Pod
		if err := yaml.UnmarshalStrict([]byte("{"+tc.pod+"}"), &pod); err != nil {
			t.Fatal(err)
		}
		pod.Name, pod.Spec.NodeName = "p", "n"
		l, lost := LossOf(&pod, tc.down, minute(9))
		if lost != (tc.cause != "") || lost && (l.Cause != tc.cause || l.Text != tc.text || !l.At.Equal(minute(tc.at))) {
			t.Errorf("%s: got %+v, want %s at minute %d: %s", tc.pod, l, tc.cause, tc.at, tc.text)
		}
	}
}

func TestDiagnose(t *testing.T) {
	type change = func(*gang.Declaration)
	loss := func(cause Cause, at int) Loss { return Loss{Cause: cause, Text: string(cause), At: minute(at)} }
	unedited := func(d *gang.Declaration) { d.Tenure.Unedited = true }
	ending := func(d *gang.Declaration) { d.Tenure.Unedited, d.Tenure.Finishing = true, true }
	for name, tc := range map[string]struct {
		// Two of three members were bound at minute 10. The third, if any, is pending since this minute.
		pending int
		change  change
		losses  []Loss
		earlier Record
		want    Cause
		since   int
	}{
		"a failure":                       {losses: []Loss{loss(Failed, 20)}, want: Failed, since: 20},
		"the first loss":                  {losses: []Loss{loss(Failed, 21), loss(Preempted, 20), loss(Deleted, 19)}, want: Preempted, since: 20},
		"a loss that was replaced":        {pending: 30, losses: []Loss{loss(Failed, 5)}},
		"a record outlasts later losses":  {earlier: Record{Cause: NodeDied, Since: minute(15)}, losses: []Loss{loss(Failed, 20)}, want: NodeDied, since: 15},
		"a record of an earlier run":      {pending: 30, earlier: Record{Cause: NodeDied, Since: minute(5)}},
		"a start that stopped":            {pending: 9, want: StartStopped, since: 10},
		"a replacement shows a loss":      {pending: 30, change: unedited, want: Lost, since: 30},
		"it scales up":                    {pending: 30},
		"it scales down below its group":  {losses: []Loss{loss(Deleted, 20)}, change: func(d *gang.Declaration) { d.Headcount.Full, d.Headcount.Now = 2, 2 }},
		"it finishes or is being deleted": {losses: []Loss{loss(Deleted, 20)}, change: ending},
		"it breaks while it finishes":     {losses: []Loss{loss(NodeDied, 20)}, change: ending, want: NodeDied, since: 20},
		"its owner is gone":               {losses: []Loss{loss(Failed, 20)}, change: func(d *gang.Declaration) { d.Problem = gang.Waitf(gang.OwnerNotFound, "gone") }},
	} {
		members := []gang.Member{{State: gang.Placed, Created: minute(9), Bound: minute(10)}, {State: gang.Placed, Created: minute(9), Bound: minute(10)}}
		if tc.pending > 0 {
			members = append(members, gang.Member{State: gang.Pending, Created: minute(tc.pending)})
		}
		e := Evidence{Losses: tc.losses, Earlier: tc.earlier}
		for i := range members {
			m := &members[i]
			m.UID, m.Declaration = types.UID(fmt.Sprint(i)), gang.Declaration{Min: 3, Headcount: gang.Replicas{Owner: "job", Full: 3, Now: 3}}
			if tc.change != nil {
				tc.change(&m.Declaration)
			}
			e.Members = append(e.Members, contention.Member{Member: *m})
		}
		e.Tally = gang.Count(members)
		if got := Diagnose(e); got.Cause != tc.want || tc.want != "" && !got.Since.Equal(minute(tc.since)) {
			t.Errorf("%s: got %+v, want %q since minute %d", name, got, tc.want, tc.since)
		}
	}
}

func TestNodesToAvoid(t *testing.T) {
	// Each loss is of the restart that was bound at that minute.
	type loss struct {
		cause     Cause
		node      string
		bound, at int
	}
	restart := func(n int) gang.ID { return gang.ID{Ref: gang.Ref{Name: "set"}, Part: fmt.Sprint("restart ", n)} }
	for name, tc := range map[string]struct {
		losses []loss
		want   []string
	}{
		"one failure":                  {losses: []loss{{Failed, "a", 0, 5}}},
		"two, across restarts":         {[]loss{{Failed, "a", 0, 5}, {Rejected, "a", 6, 6}}, []string{"a"}},
		"two on different nodes":       {losses: []loss{{Failed, "a", 0, 5}, {Failed, "b", 6, 9}}},
		"no fault of the node":         {losses: []loss{{Preempted, "a", 0, 1}, {Evicted, "a", 2, 3}, {Deleted, "a", 4, 5}, {Failed, "a", 6, 7}}},
		"siblings fall with it":        {[]loss{{Failed, "a", 0, 5}, {Failed, "b", 0, 6}, {Failed, "a", 7, 9}, {Failed, "b", 7, 9}}, []string{"a"}},
		"siblings are reported first":  {[]loss{{Failed, "b", 0, 6}, {Failed, "a", 0, 5}, {Failed, "b", 7, 9}, {Failed, "a", 7, 8}}, []string{"a"}},
		"the owner deletes at once":    {[]loss{{Deleted, "b", 0, 5}, {Failed, "a", 0, 5}, {Deleted, "b", 7, 9}, {Failed, "a", 7, 9}}, []string{"a"}},
		"siblings of a victim":         {losses: []loss{{Preempted, "a", 0, 5}, {Failed, "b", 0, 6}, {Preempted, "a", 7, 8}, {Failed, "b", 7, 9}}},
		"a death that takes two pods":  {losses: []loss{{NodeDied, "a", 0, 5}, {NodeDied, "a", 0, 5}}},
		"a death that is noticed late": {[]loss{{Failed, "b", 0, 1}, {NodeDied, "a", 0, 6}, {Failed, "c", 7, 8}, {NodeDied, "a", 7, 13}}, []string{"a"}},
	} {
		var f Failures
		for i, l := range tc.losses {
			for range 2 { // A loss may be reported twice.
				f.Add(restart(l.bound), Loss{Pod: types.UID(fmt.Sprint(i)), Node: l.node, Cause: l.cause, Bound: minute(l.bound), At: minute(l.at)}, minute(l.at))
			}
		}
		if got := f.NodesToAvoid(restart(99), minute(20)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
		if got := slices.Concat(f.NodesToAvoid(restart(99), minute(20).Add(Memory)), f.NodesToAvoid(gang.ID{}, minute(20))); len(got) > 0 {
			t.Errorf("%s: %v is avoided a day later, or by another workload", name, got)
		}
	}
}

func TestFailuresAreBounded(t *testing.T) {
	var f Failures
	fail := func(workload, n int) gang.ID {
		id := gang.ID{Ref: gang.Ref{Name: fmt.Sprint(workload)}}
		f.Add(id, Loss{Pod: types.UID(fmt.Sprint(n)), Node: "a", Cause: Failed, Bound: minute(n), At: minute(n)}, minute(n))
		return id
	}
	var last gang.ID
	for n := range 3*maxEntries + 3*maxFailures {
		last = fail(min(n, 3*maxEntries), n)
	}
	if len(f.byWorkload) > maxEntries || len(f.incidents) > maxEntries || len(f.byWorkload[last.Ref]) != maxFailures {
		t.Errorf("it has %d workloads, %d incidents, and %d failures of the last", len(f.byWorkload), len(f.incidents), len(f.byWorkload[last.Ref]))
	}
}
