package dryrun

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/internal/clusterview"
	"muster.dev/muster/internal/daemons"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/whatif"
)

// deriveHolds plans again the holds of the gangs whose pods say that they preempt, have a reservation or wait for new nodes.
// A preemptor that is a plain pod needs no hold: it has a nominated node, which plans already respect.
func (s *Scheduler) deriveHolds(ctx context.Context) (err error) {
	if err := errors.Join(s.holdForDaemons(ctx), s.restoreHolds(ctx)); err != nil {
		return err
	}
	for _, g := range byRank(s.waiting()) {
		if g.Tally().Goal == nil || g.Plain && g.Activity() != lifecycle.Reserved {
			continue
		}
		var preview clusterview.Preview
		switch g.Activity() {
		case lifecycle.Preempting:
			preview, err = s.wouldPreempt(ctx, s.beginPlan(g), whatif.Outcome{Wait: gang.Wait{Reason: gang.NoRoom}})
		case lifecycle.Reserved:
			preview, err = s.wouldReserve(ctx, s.beginPlan(g))
		case lifecycle.Provisioning:
			p := s.beginPlan(g)
			preview, err = s.views.WouldProvision(ctx, p.machine, lifecycle.PlanFailed{Gang: g.ID, Wait: gang.Wait{Reason: gang.NoRoom}}, p.request)
		}
		if err != nil {
			return err
		}
		s.hold(g.ID, preview.Holds)
	}
	return nil
}

// holdForDaemons lists DaemonSets only if a node is new. One who may not read them sees none.
func (s *Scheduler) holdForDaemons(ctx context.Context) error {
	now := time.Now()
	nodes := slices.DeleteFunc(slices.Clone(s.Nodes()), func(node fwk.NodeInfo) bool { return !daemons.IsNew(node.Node(), now) })
	if len(nodes) == 0 {
		return nil
	}
	list, err := s.cluster.Client.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var sets []*appsv1.DaemonSet
	for i := range list.Items {
		sets = append(sets, &list.Items[i])
	}
	for _, node := range nodes {
		s.Holds.Change(nil, []contention.HoldSet{daemons.Holds(node.Node(), daemons.PodsOf(node), sets, now)})
	}
	return nil
}

// Competitors returns the pods and the holds on the nodes that a gang with a goal could use, were they empty.
func (s *Scheduler) Competitors(ctx context.Context, g *snapshot.Gang) (pods []*v1.Pod, held []holds.Hold, err error) {
	p := s.beginPlan(g)
	suitable, err := s.suitable(ctx, p.request)
	for _, node := range suitable {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); s.gangSet.User(pod) != g.ID && !preemption.IsDaemon(pod) {
				pods = append(pods, pod)
			}
		}
		held = append(held, s.Holds.On(node.Node().Name, p.Requester)...)
	}
	return pods, held, err
}
