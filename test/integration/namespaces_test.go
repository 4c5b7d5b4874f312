package integration

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// neverMentions checks that no pod or Event in the fixture's namespace contains any of the words.
func (f *fixture) neverMentions(words ...string) {
	f.t.Helper()
	said := f.kubectl("get", "pods,events", "--output=yaml")
	for _, word := range words {
		if strings.Contains(said, word) {
			f.t.Errorf("the namespace is told of %q:\n%s", word, said)
		}
	}
}

func TestPodThatNamesAnothersGangNeitherJoinsNorStopsIt(t *testing.T) {
	f := startFixture(t, operators)
	other := f.otherNamespace()
	f.nodes(1, "cpu=16")
	// The garbage collector would remove a forged reference to a kind that it knows.
	unknown := owner{APIVersion: "example.com/v1", Kind: "Trainer", Name: "train", UID: "shared-uid", Controller: new(true)}
	f.coschedulingGroup("train", 2)
	f.apply(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train}, spec: {minMember: 2}}`)
	f.kueueAdmits("train", "", "main=2")
	f.kueueAdmits("secret", "ownerReferences: [{apiVersion: example.com/v1, kind: Trainer, name: train, uid: shared-uid, controller: true}]", "main=2")

	ways := map[string]struct {
		options      []podOption
		reason, says string
	}{
		"labels":       {[]podOption{inGang("train", 2)}, "MembersMissing", "only 1 of 2"},
		"coscheduling": {[]podOption{inCoschedulingGroup("train")}, "PodGroupNotFound", "does not exist"},
		"volcano":      {[]podOption{annotation("scheduling.k8s.io/group-name", "train")}, "PodGroupNotFound", "does not exist"},
		"kueue":        {[]podOption{label("kueue.x-k8s.io/pod-group-name", "train")}, "WorkloadNotFound", "does not exist"},
		"owner":        {[]podOption{unknown.owns, inKueuePodSet("", "main")}, "WorkloadNotFound", "does not exist"},
	}
	own, foreign := map[string]*podSet{}, map[string]*podSet{}
	for name, way := range ways {
		own[name], foreign[name] = f.pods(name, 1, way.options...), other.pods(name, 1, way.options...)
	}
	qualified := other.pods("qualified", 1, annotation("scheduling.k8s.io/group-name", f.namespace+"/train"))
	for name, way := range ways {
		own[name].waits(1, "MembersMissing", "only 1 of 2")
		foreign[name].waits(1, way.reason, way.says)
	}
	qualified.waits(1, "PodGroupNotFound", "does not exist")

	// In one gang, this member would stop all the others.
	foreign["labels"].add(1, inGang("train", 3))
	foreign["labels"].waits(2, "InvalidValue", "must give the same value")
	for _, c := range own {
		c.add(1)
		c.runs(2)
	}
	other.neverMentions("secret", "GangStarted")
	f.neverMentions("InvalidValue", other.namespace)
}

func TestWhatIsInTheWayIsNotNamedToAnotherNamespace(t *testing.T) {
	t.Parallel()
	const held, saved = "held for a gang in another namespace", "reserved for a gang in another namespace"
	for name, test := range map[string]struct {
		// occupy takes the one node, which has 4 CPUs.
		occupy  func(f *fixture)
		options []podOption
		says    string
	}{
		"room for executors": {says: held, occupy: func(f *fixture) { f.sparkApplication("secret").runs(1) }},
		"room for a replacement": {says: held, occupy: func(f *fixture) {
			f.gang("secret", 2, requests("cpu=2")).runs(2)
			f.remove("secret-0")
		}},
		"a reservation": {says: saved, occupy: func(f *fixture) {
			f.pods("secret-first", 1).runs(1)
			f.gang("secret", 4).waits(4, "Unschedulable", reserved)
		}},
		"a host port": {says: "free ports", options: []podOption{hostPort}, occupy: func(f *fixture) { f.gang("secret", 1, hostPort).runs(1) }},
		"anti-affinity": {says: "anti-affinity", occupy: func(f *fixture) {
			f.gang("secret", 1, antiAffinityTo("gang"), func(t *v1.PodTemplateSpec) {
				term := &t.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
				term.LabelSelector, term.NamespaceSelector = &metav1.LabelSelector{}, &metav1.LabelSelector{}
			}).runs(1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.configure(musterProfile("reservation: {after: 1s}"))
			f.startMuster()
			other := f.otherNamespace()
			f.nodes(1, "cpu=4")
			test.occupy(f)
			other.pods("plain", 1, test.options...).waits(1, "Unschedulable", test.says)
			other.gang("gang", 1, test.options...).waits(1, "Unschedulable", test.says)
			other.event("Pod/gang-0", "Unschedulable", test.says)
			other.neverMentions("secret", f.namespace)
		})
	}
}

func TestDriverThatCannotBeTriedBlocksNoOtherDriver(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("driverTimeout: 1s"))
	f.startMuster()
	f.nodes(1, "cpu=2")
	other := f.otherNamespace()
	other.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: stuck}, spec: {minMember: 1, minResources: {cpu: 4}}}`)
	other.pods("stuck", 1, inCoschedulingGroup("stuck"), func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("missing")}}
	}).waits(1, "MemberBlocked")
	f.sparkApplication("app").runs(1)
}
