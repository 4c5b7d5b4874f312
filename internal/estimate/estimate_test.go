package estimate

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

var now = time.Unix(1_700_000_000, 0).UTC()

func id(name string) gang.ID { return gang.ID{Ref: gang.Ref{Namespace: "team", Name: name}} }

// fixture has a node with 4 GPUs for each letter, in the rack of that name.
type fixture struct{ Cluster }

func newFixture(racks string) *fixture {
	f := &fixture{Cluster{
		Now: now, Args: &config.MusterArgs{Reservation: config.Reservation{Mode: config.Enabled, Limit: 2}},
		Requests: func(pod *v1.Pod) order.Amounts {
			return order.Amounts{"gpu": pod.Spec.Overhead.Name("gpu", "").Value()}
		},
		Shares: order.Shares{Capacity: order.Amounts{"gpu": 4 * int64(len(racks))}},
	}}
	for i, rack := range racks {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"rack": string(rack)}}}
		f.Nodes = append(f.Nodes, Node{node, order.Amounts{"gpu": 4}})
	}
	return f
}

// runs takes a whole node for some hours, or without an end.
func (f *fixture) runs(work gang.ID, node, hours int) {
	f.Running = append(f.Running, Running{Work: work, Node: node, Takes: order.Amounts{"gpu": 4}, Ends: now.Add(time.Duration(hours) * time.Hour)})
}

// waits needs some whole nodes.
func (f *fixture) waits(name string, nodes, hours int) *Waiting {
	w := Waiting{ID: id(name), Goal: &gang.Goal{Need: nodes}, Lifespan: gang.Lifespan{Runtime: time.Duration(hours) * time.Hour}, Refused: true}
	w.Rank.Created = now.Add(time.Duration(len(f.Waiting)-100) * time.Minute)
	for i := range nodes {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(name, i))}, Spec: v1.PodSpec{Overhead: v1.ResourceList{"gpu": resource.MustParse("4")}}}
		w.Pods, w.Goal.Members = append(w.Pods, pod), append(w.Goal.Members, pod.UID)
	}
	f.Waiting = append(f.Waiting, w)
	return &f.Waiting[len(f.Waiting)-1]
}

func startsIn(place, hours int) Outlook {
	return Outlook{Place: place, Start: now.Add(time.Duration(hours) * time.Hour)}
}

func TestOutlookOfTheLastGang(t *testing.T) {
	busy := func(f *fixture, hours ...int) {
		for node, h := range hours {
			f.runs(id(fmt.Sprint("busy", node)), node, h)
		}
	}
	for name, test := range map[string]struct {
		racks string
		setUp func(*fixture)
		want  Outlook
	}{
		"the end that it needs": {"aaa", func(f *fixture) { busy(f, 1, 5, 3); f.waits("g", 2, 1) }, startsIn(1, 3)},
		"after those before it": {"aa", func(f *fixture) { busy(f, 1, 2); f.waits("a", 2, 4); f.waits("g", 1, 2) }, startsIn(2, 6)},
		"as backfill":           {"aa", func(f *fixture) { busy(f, 1, 2); f.waits("a", 2, 4); f.waits("g", 1, 1) }, startsIn(2, 1)},
		"at the deadline of one before it": {"a", func(f *fixture) {
			busy(f, 1)
			f.waits("a", 1, 0).Lifespan.Deadline = now.Add(2 * time.Hour)
			f.waits("g", 1, 1)
		}, startsIn(2, 2)},
		"in one rack": {"aabb", func(f *fixture) { busy(f, 1, 7, 2, 6); f.waits("g", 2, 1).Goal.Required = "rack" }, startsIn(1, 6)},
		"not behind a gang that wants other nodes": {"ab", func(f *fixture) {
			busy(f, 1, 2)
			f.waits("a", 1, 9).Pods[0].Spec.NodeSelector = map[string]string{"rack": "a"}
			f.waits("g", 1, 9).Pods[0].Spec.NodeSelector = map[string]string{"rack": "b"}
		}, startsIn(1, 2)},
		"not on a cordoned node": {"aa", func(f *fixture) { busy(f, 1, 2); f.Nodes[0].Spec.Unschedulable = true; f.waits("g", 1, 1) }, startsIn(1, 2)},
		"before a namespace that uses more": {"aa", func(f *fixture) {
			f.Args.Queue.FairShare = config.Enabled
			busy(f, 1, 9)
			f.waits("a", 1, 5)
			f.waits("g", 1, 5).ID.Namespace = "other"
		}, startsIn(1, 1)},
		"endless work": {"aaa", func(f *fixture) {
			busy(f, 1, 0)
			f.runs(gang.ID{Ref: gang.Ref{Namespace: "other", Name: "secret"}}, 2, 0)
			f.waits("g", 2, 1)
		}, Outlook{Place: 1, Unknown: `work that it waits for declares no end: "busy1", and work in other namespaces`}},
		"an endless gang before it": {"a", func(f *fixture) { busy(f, 1); f.waits("a", 1, 0); f.waits("g", 1, 1) },
			Outlook{Place: 2, Unknown: `work that it waits for declares no end: "a"`}},
		"too large":          {"a", func(f *fixture) { f.waits("g", 2, 1) }, Outlook{Place: 1, Unknown: neverFits}},
		"a rule of its pods": {"a", func(f *fixture) { f.waits("g", 1, 1) }, Outlook{Place: 1, Unknown: notCounted}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(test.racks)
			test.setUp(f)
			last := f.Waiting[len(f.Waiting)-1].ID
			got, _ := New(f.Cluster).Of(last)
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
			if read, ok := Parse(last, got.Message(last)); !ok || read != got {
				t.Errorf("%q is read as %+v", got.Message(last), read)
			}
			if _, ok := Parse(id("another"), got.Message(last)); ok {
				t.Error("the message is taken for another gang's")
			}
		})
	}
}
