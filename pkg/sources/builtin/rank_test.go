package builtin

import (
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster.dev/muster/pkg/gang"
)

type keys = map[string]string

// declaredBy resolves a pod without an owner, in a gang of labels.
func declaredBy(t *testing.T, labels, annotations keys) (d gang.Declaration) {
	synctest.Test(t, func(t *testing.T) {
		d = start(t).Resolve(pod(inRing, func(p object) {
			maps.Copy(p.GetLabels(), labels)
			p.SetAnnotations(annotations)
		})).Declaration
	})
	return d
}

func TestRankIsReadFromThePodsOwnLabels(t *testing.T) {
	const kubeflow, jobSet, completion = "training.kubeflow.org/", "jobset.sigs.k8s.io/", "batch.kubernetes.io/job-completion-index"
	for name, c := range map[string]struct {
		labels keys
		want   gang.MemberRank
	}{
		"none":          {nil, gang.MemberRank{}},
		"a Job":         {keys{completion: "3"}, gang.MemberRank{Known: true, Index: 3}},
		"a StatefulSet": {keys{"apps.kubernetes.io/pod-index": "2"}, gang.MemberRank{Known: true, Index: 2}},
		"the user's":    {keys{completion: "3", gang.KeyRank: "7"}, gang.MemberRank{Known: true, Index: 7}},
		"a JobSet": {
			keys{completion: "3", jobSet + "job-index": "1", jobSet + "replicatedjob-name": "w"}, gang.MemberRank{Known: true, Series: "w", Job: 1, Index: 3},
		},
		"a master":   {keys{kubeflow + "replica-type": "Master", kubeflow + "replica-index": "0"}, gang.MemberRank{Known: true, Leader: true}},
		"a worker":   {keys{kubeflow + "replica-type": "worker", kubeflow + "replica-index": "4"}, gang.MemberRank{Known: true, Index: 4}},
		"a launcher": {keys{kubeflow + "job-role": "launcher", completion: "0"}, gang.MemberRank{Unsegmented: true}},
		"a LeaderWorkerSet": {
			keys{"leaderworkerset.sigs.k8s.io/worker-index": "2", "apps.kubernetes.io/pod-index": "9"}, gang.MemberRank{Known: true, Index: 1, HasLeader: true},
		},
	} {
		if got := declaredBy(t, c.labels, nil).MemberRank; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTopologyKeys(t *testing.T) {
	const slice = "kueue.x-k8s.io/podset-slice-"
	for name, c := range map[string]struct {
		annotations       keys
		segments, problem string
		wait              time.Duration
	}{
		"segments":          {annotations: keys{gang.KeySegmentSize: " 16\r\n", gang.KeySegmentTopology: " rack "}, segments: "16 in rack"},
		"a wait":            {annotations: keys{gang.KeyTopologyWait: "1H 30m"}, wait: 90 * time.Minute},
		"slices":            {annotations: keys{slice + "size": "4", slice + "required-topology": "rack"}, segments: "4 in rack"},
		"nested slices":     {annotations: keys{slice + "required-topology-constraints": `[{"topology": "a", "size": 4}, {"topology": "b", "size": 2}]`}, segments: "4 in a, then 2 in b"},
		"a size of 0":       {annotations: keys{gang.KeySegmentSize: "0"}, problem: "must be a whole number from 1"},
		"no size":           {annotations: keys{gang.KeySegmentTopology: "rack"}, problem: gang.KeySegmentSize + " is not set"},
		"a negative rank":   {annotations: keys{gang.KeyRank: "-1"}, problem: "must be a whole number from 0"},
		"a wait in words":   {annotations: keys{gang.KeyTopologyWait: "soon"}, problem: "must be a duration"},
		"a role's bad key":  {annotations: keys{gang.KeyRoleRequiredTopology: "the rack"}, problem: "must be the key of a node label"},
		"slices that cross": {annotations: keys{slice + "required-topology-constraints": `[{"topology": "a", "size": 4}, {"topology": "b", "size": 3}]`}, problem: "divide the one before"},
	} {
		d := declaredBy(t, nil, c.annotations)
		if d.Segments.String() != c.segments || d.TopologyWait != c.wait || !strings.Contains(d.Problem.Cause, c.problem) || d.Problem.IsZero() != (c.problem == "") {
			t.Errorf("%s: segments %q, wait %v, problem %q", name, d.Segments, d.TopologyWait, d.Problem.Cause)
		}
	}
}
