package integration

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

// In these tests a gang has evicted a pod, and then cannot use the room that it planned for.

// otherNode returns n2 for n1, and n1 for n2.
func otherNode(node string) string { return map[string]string{"n1": "n2", "n2": "n1"}[node] }

func TestGangTakesAnotherNodeWhenItsVictimIsStuckOnADeadOne(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	f.pods("low", 2).runs(2)
	train := f.gang("train", 1, f.urgent())
	stuck := f.terminating(1)[0]

	// These are the node controller's taints. No kubelet is left to complete the victim's deletion.
	f.kubectl("taint", "node", stuck.Spec.NodeName, v1.TaintNodeUnreachable+":NoSchedule", v1.TaintNodeUnreachable+":NoExecute")
	for _, victim := range f.terminating(2) {
		if victim.UID != stuck.UID {
			f.remove(victim.Name)
		}
	}
	train.runsOn(otherNode(stuck.Spec.NodeName))
}

func TestGangPlansAgainWhenItsNodeChangesWhileAVictimTerminates(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(f *fixture, node string){
		"the node loses its label": func(f *fixture, node string) {
			f.changeAndAwait("NodeUpdateNodeLabel", func() { f.kubectl("label", "node", node, "pool-") })
		},
		"another pod on it is resized in place": func(f *fixture, node string) {
			f.kubectl("patch", "pod", "peer-"+node+"-0", "--subresource=resize",
				`--patch={"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1500m"}, "limits": {"cpu": "1500m"}}}]}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			urgent, low := f.urgent(), f.pods("low", 0)
			for range 2 {
				node := f.nodes(1, "cpu=2", nodeLabel("pool", "a"))
				f.pods("peer-"+node, 1, runningOn(node), urgent)
				low.add(1, runningOn(node))
			}
			f.startMuster()
			train := f.gang("train", 1, urgent, selecting("pool", "a"))
			first := f.terminating(1)[0]

			change(f, first.Spec.NodeName)
			f.remove(first.Name)
			f.evicted(1, "low")
			train.runsOn(otherNode(first.Spec.NodeName))
			f.metricIs(victims, 2)
		})
	}
}

func TestGangBacksOffWhenAnotherSchedulerTakesItsRoomTwice(t *testing.T) {
	f := newFixture(t)
	f.configure(musterProfile("preemption: {otherSchedulers: true}"))
	foreign := f.pods("foreign", 1, boundTo(f.nodes(1, "cpu=1")))
	f.startMuster()
	train := f.gang("train", 1, f.urgent())
	for range 2 {
		// The replacement is bound before the victim goes, or the gang would be quicker.
		victim := f.terminating(1)[0]
		foreign.add(1)
		f.remove(victim.Name)
	}

	// The message is what shows that the gang has been planned again, and has chosen no victim.
	const backsOff = "Other pods keep taking the room that is freed for it, so it backs off before it evicts again"
	f.eventually(func() error {
		_, pending := train.list()
		if said := conditions(pending); len(said) != 1 || !strings.Contains(said[0], backsOff) {
			return fmt.Errorf("the gang says %q, want %q", said, backsOff)
		}
		return nil
	})
	foreign.runs(1)
	f.metricIs(victims, 2)
}
