package roster

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

type noopListener struct{ Listener }

func (noopListener) Changed(gang.ID) {}

func TestDeprecatedNamesWork(t *testing.T) {
	id, now := gang.ID{Ref: gang.Ref{Name: "train"}}, time.Now()
	r := New(func(*v1.Pod) sources.Resolution {
		return sources.Resolution{Ours: true, Member: true, Declaration: gang.Declaration{Gang: id, Min: 2}, Lifespan: gang.Lifespan{Runtime: time.Hour}}
	}, noopListener{})
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "a", CreationTimestamp: metav1.NewTime(now)}, Spec: v1.PodSpec{NodeName: "node"}}
	r.Put(pod)
	pods, g := []*v1.Pod{pod}, r.Gang(id)

	if crew := r.Residents(pods, func(gang.ID) bool { return false })[0].Crew; crew.ID != id || !crew.Short {
		t.Errorf("got %+v, want a partial gang", crew)
	}
	if end, _ := g.Outlook(pods, now); !end.Equal(now.Add(time.Hour)) {
		t.Errorf("the pod ends after %v, want an hour", end.Sub(now))
	}
	if members, bases := g.Patient(contention.History{}).Members, g.Bases(pods); len(members) != 1 || len(bases) != 0 {
		t.Errorf("got members %v and bases %v", members, bases)
	}
	if Preempted(pod) || !StartTime(pod).Equal(now) {
		t.Errorf("preempted %t, started at %v", Preempted(pod), StartTime(pod))
	}
}
