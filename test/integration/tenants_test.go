package integration

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// knowsNothingOf checks all that Muster has written into the story's namespace.
func (s *story) knowsNothingOf(words ...string) {
	s.t.Helper()
	said := s.kubectl("get", "pods,events", "--output=yaml")
	for _, word := range words {
		if strings.Contains(said, word) {
			s.t.Errorf("the namespace is told of %q:\n%s", word, said)
		}
	}
}

func TestPodThatNamesAnothersGangNeitherJoinsNorStopsIt(t *testing.T) {
	s := begin(t, operators)
	intruder := s.neighbour()
	s.nodes(1, "cpu=16")
	// The garbage collector would remove a forged reference to a kind that it knows.
	unknown := owner{APIVersion: "example.com/v1", Kind: "Trainer", Name: "train", UID: "shared-uid", Controller: new(true)}
	s.coschedulingGroup("train", 2)
	s.apply(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: train}, spec: {minMember: 2}}`)
	s.admit("train", "", "main=2")
	s.admit("secret", "ownerReferences: [{apiVersion: example.com/v1, kind: Trainer, name: train, uid: shared-uid, controller: true}]", "main=2")

	ways := map[string]struct {
		options      []podOption
		reason, says string
	}{
		"labels":       {[]podOption{inGang("train", 2)}, "MembersMissing", "only 1 of 2"},
		"coscheduling": {[]podOption{inCoschedulingGroup("train")}, "PodGroupNotFound", "does not exist"},
		"volcano":      {[]podOption{annotation("scheduling.k8s.io/group-name", "train")}, "PodGroupNotFound", "does not exist"},
		"kueue":        {[]podOption{label("kueue.x-k8s.io/pod-group-name", "train")}, "WorkloadNotFound", "does not exist"},
		"owner":        {[]podOption{unknown.owns, inPodSet("", "main")}, "WorkloadNotFound", "does not exist"},
	}
	own, foreign := map[string]*crew{}, map[string]*crew{}
	for name, way := range ways {
		own[name], foreign[name] = s.pods(name, 1, way.options...), intruder.pods(name, 1, way.options...)
	}
	qualified := intruder.pods("qualified", 1, annotation("scheduling.k8s.io/group-name", s.namespace+"/train"))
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
	intruder.knowsNothingOf("secret", "GangStarted")
	s.knowsNothingOf("InvalidValue", intruder.namespace)
}

func TestWhatIsInTheWayIsNotNamedToAnotherNamespace(t *testing.T) {
	const held, saved = "held for a gang in another namespace", "reserved for a gang in another namespace"
	for name, test := range map[string]struct {
		// occupy takes the one node, which has 4 CPUs.
		occupy  func(s *story)
		options []podOption
		says    string
	}{
		"room for executors": {says: held, occupy: func(s *story) { s.application("secret").runs(1) }},
		"room for a replacement": {says: held, occupy: func(s *story) {
			s.gang("secret", 2, asks("cpu=2")).runs(2)
			s.remove("secret-0")
		}},
		"a reservation": {says: saved, occupy: func(s *story) {
			s.pods("secret-first", 1).runs(1)
			s.gang("secret", 4).waits(4, "Unschedulable", reserved)
		}},
		"a host port": {says: "free ports", options: []podOption{hostPort}, occupy: func(s *story) { s.gang("secret", 1, hostPort).runs(1) }},
		"anti-affinity": {says: "anti-affinity", occupy: func(s *story) {
			s.gang("secret", 1, apartFrom("gang"), func(t *v1.PodTemplateSpec) {
				term := &t.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
				term.LabelSelector, term.NamespaceSelector = &metav1.LabelSelector{}, &metav1.LabelSelector{}
			}).runs(1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := prepare(t)
			s.configure(musterProfile("reservation: {after: 1s}"))
			s.startMuster()
			other := s.neighbour()
			s.nodes(1, "cpu=4")
			test.occupy(s)
			other.pods("plain", 1, test.options...).waits(1, "Unschedulable", test.says)
			other.gang("gang", 1, test.options...).waits(1, "Unschedulable", test.says)
			other.event("Pod/gang-0", "Unschedulable", test.says)
			other.knowsNothingOf("secret", s.namespace)
		})
	}
}

func TestDriverThatCannotBeTriedKeepsNoOtherFromItsTurn(t *testing.T) {
	s := prepare(t)
	s.configure(musterProfile("driverTimeout: 1s"))
	s.startMuster()
	s.nodes(1, "cpu=2")
	other := s.neighbour()
	other.apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: stuck}, spec: {minMember: 1, minResources: {cpu: 4}}}`)
	other.pods("stuck", 1, inCoschedulingGroup("stuck"), func(t *v1.PodTemplateSpec) {
		t.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("missing")}}
	}).waits(1, "MemberBlocked")
	s.application("app").runs(1)
}
