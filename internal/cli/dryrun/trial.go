package dryrun

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// try runs a function, and then undoes all that it has changed in the dry run's cluster.
func (s *Scheduler) try(ctx context.Context, change func() error) error {
	mark, before, order := len(s.undo), s.pretence, s.gangSet.Order
	before.gone = s.gone.Clone()
	err := change()
	for _, undo := range slices.Backward(s.undo[mark:]) {
		err = errors.Join(err, undo())
	}
	s.undo, s.pretence, s.gangSet.Order = s.undo[:mark], before, order
	return errors.Join(err, s.refresh(ctx))
}

// refresh shows the plugins what has changed in the cache.
func (s *Scheduler) refresh(ctx context.Context) error {
	return s.cache.UpdateSnapshot(klog.FromContext(ctx), s.nodes)
}

// move takes pods off their nodes, and puts others on theirs.
func (s *Scheduler) move(ctx context.Context, leaving, coming []*v1.Pod) (err error) {
	logger := klog.FromContext(ctx)
	for _, pod := range leaving {
		if !s.gone.Has(pod.UID) {
			s.gone.Insert(pod.UID)
			err = errors.Join(err, s.cache.RemovePod(logger, pod))
			s.undo = append(s.undo, func() error { return s.cache.AddPod(logger, pod) })
		}
	}
	for _, pod := range coming {
		err = errors.Join(err, s.cache.AddPod(logger, pod))
		s.undo = append(s.undo, func() error { return s.cache.RemovePod(logger, pod) })
	}
	return errors.Join(err, s.refresh(ctx))
}

// place is like move, for pending pods. Their gangs count them as placed.
func (s *Scheduler) place(ctx context.Context, leaving, pods []*v1.Pod) error {
	for _, pod := range pods {
		pod.Status.StartTime = new(metav1.Now()) // Planned pods are copies.
		s.gangSet.Assume(pod.UID, pod.Spec.NodeName)
		s.undo = append(s.undo, func() error {
			s.gangSet.Assume(pod.UID, "")
			return nil
		})
	}
	s.placed = append(s.placed, pods...)
	return s.move(ctx, leaving, pods)
}

// hold replaces the holds of a gang.
func (s *Scheduler) hold(id gang.ID, held []contention.HoldSet) {
	replace := func(with []contention.HoldSet) {
		s.Holds.Change(s.held[id], with)
		s.held[id] = with
	}
	before := s.held[id]
	replace(held)
	s.undo = append(s.undo, func() error {
		replace(before)
		return nil
	})
}

// changeNodes puts an edited copy in the place of each of some nodes.
func (s *Scheduler) changeNodes(ctx context.Context, names []string, edit func(*v1.NodeSpec)) error {
	logger := klog.FromContext(ctx)
	for _, name := range names {
		node := s.node(name)
		changed := *node
		changed.Spec = *node.Spec.DeepCopy()
		edit(&changed.Spec)
		s.cache.UpdateNode(logger, node, &changed)
		s.undo = append(s.undo, func() error {
			s.cache.UpdateNode(logger, &changed, node)
			return nil
		})
	}
	return s.refresh(ctx)
}

// node returns one that is known to exist.
func (s *Scheduler) node(name string) *v1.Node {
	info, _ := s.nodes.Get(name)
	return info.Node()
}
