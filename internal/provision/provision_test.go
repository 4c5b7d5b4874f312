package provision

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"muster.dev/muster/pkg/gang"
)

const (
	gpus = "containers: [{resources: {requests: {nvidia.com/gpu: 8}}}]"
	cpus = "containers: [{resources: {requests: {cpu: 1}}}]"
)

func podOf(t *testing.T, name, spec string) *v1.Pod {
	t.Helper()
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"app": "train"}}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

// demandOf returns that of one pod for each spec, which must lie in one domain of a label, if that is given.
func demandOf(t *testing.T, label string, specs ...string) *Demand {
	t.Helper()
	goal := &gang.Goal{Need: len(specs), Anchor: gang.Anchor{Topology: gang.Topology{Required: label}}}
	var pods []*v1.Pod
	for i, spec := range specs {
		pods = append(pods, podOf(t, string(rune('a'+i)), spec))
		goal.Members = append(goal.Members, pods[i].UID)
	}
	return DemandOf(goal, pods)
}

func TestNodesAreAskedForOnlyTheFewestMembers(t *testing.T) {
	part := func(need int, members ...types.UID) *gang.Goal { return &gang.Goal{Need: need, Members: members} }
	for name, test := range map[string]struct {
		goal *gang.Goal
		want []types.UID
	}{
		"surplus":                   {part(2, "a", "b", "c"), []types.UID{"a", "b"}},
		"the smaller of two groups": {&gang.Goal{NeedParts: 1, Parts: []*gang.Goal{part(2, "a", "b"), part(1, "c")}}, []types.UID{"c"}},
		"more than its roles need":  {&gang.Goal{Need: 3, NeedParts: 2, Parts: []*gang.Goal{part(1, "a"), part(1, "b", "c", "d")}}, []types.UID{"a", "b", "c"}},
	} {
		if got := fewest(test.goal); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestWhichGangsTakeTurns(t *testing.T) {
	const zone, inPool = v1.LabelTopologyZone, gpus + ", nodeSelector: {karpenter.sh/nodepool: "
	for name, test := range map[string]struct {
		a, b           *Demand
		compete, alike bool
	}{
		"other sizes":        {demandOf(t, "", gpus), demandOf(t, "", gpus, gpus), true, true},
		"a launcher":         {demandOf(t, "", gpus), demandOf(t, "", cpus, gpus), true, false},
		"one needs a zone":   {demandOf(t, zone, gpus), demandOf(t, "", gpus), true, false},
		"both need a rack":   {demandOf(t, "rack", gpus), demandOf(t, "rack", gpus), true, false},
		"GPUs and CPUs":      {demandOf(t, "", gpus), demandOf(t, "", cpus), false, false},
		"zero GPUs":          {demandOf(t, "", "containers: [{resources: {requests: {nvidia.com/gpu: 0}}}]"), demandOf(t, "", cpus), true, false},
		"only CPUs":          {demandOf(t, "", cpus), demandOf(t, "", cpus), true, true},
		"two pools":          {demandOf(t, "", cpus, inPool+"x}"), demandOf(t, "", inPool+"z}"), false, false},
		"a pool and any one": {demandOf(t, "", inPool+"x}"), demandOf(t, "", gpus), true, false},
	} {
		if compete, alike := test.a.Competes(test.b), test.a.IsLike(test.b); compete != test.compete || alike != test.alike {
			t.Errorf("%s: they compete: %t; they are alike: %t", name, compete, alike)
		}
	}
}

func TestAGangThatSelectsItsZoneNeedsNoPlaceholders(t *testing.T) {
	if demandOf(t, v1.LabelTopologyZone, gpus+", nodeSelector: {topology.kubernetes.io/zone: a}").NeedsPlaceholders() {
		t.Error("it needs some")
	}
}

func TestTheFirstNodeIsAskedForAMemberWithAcceleratorsOutsideTheZonesTried(t *testing.T) {
	const either = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
		"{matchExpressions: [{key: p, operator: Exists}]}, {matchExpressions: [{key: q, operator: Exists}]}]}}}"
	demand := demandOf(t, v1.LabelTopologyZone, cpus, gpus+either, gpus+either)
	pods := Ask{Demand: demand, Tried: []string{"a"}}.Placeholders(gang.ID{})
	if len(pods) != 1 || pods[0].Spec.Containers[0].Resources.Limits.Name("nvidia.com/gpu", "").Value() != 8 {
		t.Fatalf("got %v", pods)
	}
	for _, term := range pods[0].Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		if e := term.MatchExpressions; len(e) != 2 || e[1].Operator != v1.NodeSelectorOpNotIn {
			t.Errorf("a term is %v", term)
		}
	}
	if own := demand.Members[1].Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]; len(own.MatchExpressions) != 1 {
		t.Errorf("the member's own term has become %v", own)
	}
}

func TestPlaceholdersHaveNamesOfTheirOwn(t *testing.T) {
	demand, names := demandOf(t, v1.LabelTopologyZone, cpus, gpus, gpus), sets.New[string]()
	for _, namespace := range []string{"x", "y"} {
		for _, zone := range []string{"a", "b", "a"} {
			for _, pod := range (Ask{Demand: demand, Domain: zone}).Placeholders(gang.ID{Ref: gang.Ref{Namespace: namespace, Name: "train"}}) {
				names.Insert(pod.Name)
			}
		}
	}
	if names.Len() != 2*2*3 {
		t.Errorf("the names are %v", sets.List(names))
	}
}

func TestWhatNoPlaceholderCanStandFor(t *testing.T) {
	apart := func(app, key string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + ", labelSelector: {matchLabels: {app: " + app + "}}}]}}"
	}
	for spec, want := range map[string]bool{
		apart("train", v1.LabelHostname):                                   false,
		apart("other", v1.LabelHostname):                                   true,
		apart("train", "rack"):                                             true,
		"topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]": false,
		"topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]":  true,
		"nodeSelector: {kubernetes.io/hostname: n1}":                       true,
		"priority: -10": false,
		"priority: -11": true,
	} {
		if got := obstacleOf(podOf(t, "a", spec), false); (got != "") != want {
			t.Errorf("%s: the obstacle is %q", spec, got)
		}
	}
}

func TestOnlyNewNodesAreExpectedToLoseTheirTaints(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	node := func(age time.Duration, taint string) *v1.Node {
		return &v1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-age))}, Spec: v1.NodeSpec{Taints: []v1.Taint{{Key: taint}}}}
	}
	got := newPastStartup([]*v1.Node{node(time.Second, v1.TaintNodeNotReady), node(time.Hour, v1.TaintNodeNotReady), node(time.Second, "dedicated"), node(0, "readiness.k8s.io/gpu")}, now)
	if len(got.tolerations) != 2 || got.tolerates(v1.Taint{Key: "dedicated"}) || !slices.Equal(got.closed, []int{1}) {
		t.Errorf("got %+v", got)
	}
}
