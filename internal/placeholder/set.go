package placeholder

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"muster.dev/muster/pkg/gang"
)

// Set is pods that will be made once a driver has started.
type Set struct {
	// Expected has no Template if only the Total of their requests is known.
	gang.Expected
	Total v1.ResourceList
	// Driver is the member that declares them, and DriverNode its node, if it has one.
	Driver     *v1.Pod
	DriverNode string
	// Arrived are those of them that have a node, by node, and Done is how many more have succeeded.
	Arrived map[string][]*v1.Pod
	Done    int
}

// Pods returns placeholders for the pods that have yet to get a node.
func (s *Set) Pods() []*v1.Pod {
	arrived := slices.Concat(slices.Collect(maps.Values(s.Arrived))...)
	if s.Template == nil {
		return For(s.Driver, Remainder(s.Total, arrived))
	}
	spec, ok := specOf(s.Template, s.Driver)
	if !ok {
		return nil
	}
	if s.Priority.Set {
		spec.Priority = new(s.Priority.Value)
	}
	if s.Priority.NeverPreempts {
		spec.PreemptionPolicy = new(v1.PreemptNever)
	}
	var pods []*v1.Pod
	for i := len(arrived) + s.Done; i < s.Count; i++ {
		// Two drivers that expect the same pod give it the same UID, so that its room is not counted twice.
		uid := types.UID(fmt.Sprint(uidPrefix, s.Gang.UID, "/", s.Gang.Namespace, "/", s.Gang.Name, "/", s.Gang.Part, "/", s.Set, "/", i))
		pods = append(pods, &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Driver.Namespace, Name: fmt.Sprint(s.Set, "-", i), UID: uid, Labels: s.Template.Labels},
			Spec:       spec,
		})
	}
	return pods
}

// LowestPriority returns the least of a driver's priority and those of the pods that it still expects.
func LowestPriority(driver int32, sets []Set) int32 {
	lowest := driver
	for _, set := range sets {
		if set.Priority.Set && set.Priority.Value < lowest && len(set.Pods()) > 0 {
			lowest = set.Priority.Value
		}
	}
	return lowest
}

// Served returns those of the set's planned placeholders that are no longer needed. Those on a node where a real pod has arrived go first.
func (s *Set) Served(planned []*v1.Pod) []*v1.Pod {
	owed := s.Pods()
	if s.Template == nil {
		return ServedOfTotal(planned, Requests(owed), s.Arrived)
	}
	var waiting, displaced []*v1.Pod
	taken := map[string]int{}
	for _, pod := range planned {
		if node := pod.Spec.NodeName; taken[node] < len(s.Arrived[node]) {
			displaced = append(displaced, pod)
			taken[node]++
		} else {
			waiting = append(waiting, pod)
		}
	}
	return append(waiting, displaced...)[min(len(owed), len(planned)):]
}

// Requests adds up what pods ask for, of the resources that a total can have.
func Requests(pods []*v1.Pod) v1.ResourceList {
	total := v1.ResourceList{}
	for _, pod := range pods {
		total = quota.Add(total, requests(pod))
	}
	return Remainder(total, nil)
}

// Replacing returns a placeholder for the pod that an owner makes after one has gone. That gets new ephemeral volumes, and new claims from templates.
func Replacing(pod *v1.Pod) *v1.Pod {
	next := &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	next.UID, next.Spec.NodeName = uidPrefix+pod.UID, ""
	next.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v v1.Volume) bool { return v.Ephemeral != nil })
	return next
}
