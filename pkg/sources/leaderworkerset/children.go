package leaderworkerset

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Makers tells what the controller makes.
var Makers = sources.Makers{kind.GroupKind(): sources.MakerOf((*set).children)}

// children leaves out the StatefulSets in between, which do not affect the gang.
func (s *set) children() (children sources.Children, _ error) {
	if _, exclusive := s.Annotations[exclusiveKey]; exclusive {
		return children, fmt.Errorf("under %s, %w", exclusiveKey, sources.ErrUnknownPods) // A webhook gives the pods affinities.
	}
	size, leader := int(ptr.Deref(s.Spec.Group.Size, 1)), s.Spec.Group.Leader
	if !leader.IsSet() {
		leader = s.Spec.Group.Worker
	}
	for group := range min(int(ptr.Deref(s.Spec.Replicas, 1)), gang.MaxMinimum+1) {
		name := fmt.Sprintf("%s-%d", s.Name, group)
		asIndex := func(index int, pod *v1.Pod) {
			pod.Name = fmt.Sprintf("%s-%d", name, index)
			pod.Annotations[sizeKey] = strconv.Itoa(size)
			pod.Labels[nameKey], pod.Labels[groupIndexKey], pod.Labels[workerIndexKey] = s.Name, strconv.Itoa(group), strconv.Itoa(index)
		}
		children.Pods = append(children.Pods, sources.PodSet{Prefix: name, Count: 1, Template: leader, Adjust: asIndex})
		if !s.leaderIsFirst() {
			children.Pods = append(children.Pods, sources.PodSet{Prefix: name, Count: size - 1, Template: s.Spec.Group.Worker, Adjust: func(i int, pod *v1.Pod) { asIndex(i+1, pod) }})
		}
	}
	if s.leaderIsFirst() && size > 1 {
		children.Later = []string{"its workers"}
	}
	return children, nil
}
