package kueue

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// An elastic job grows without being suspended. Kueue makes a further Workload for the new size, which it
// calls a slice, and keeps the new pods gated until it admits that. So the owner's size may be more than can run.

const (
	// sliceKey has the name of a job's first slice, on its pods and on every slice.
	sliceKey       = group + "/workload-slice-name"
	replacementKey = group + "/workload-slice-replacement-for"
)

// limitToAdmitted limits the gang of an elastic job to what Kueue has admitted. A number that the user has given stays.
func (s *source) limitToAdmitted(q *sources.Query, d *gang.Declaration) {
	slice := s.currentSlice(q)
	if slice == nil || !followsOwner(q, d) {
		return
	}
	if _, left := slice.sizes(""); d.AtMost == 0 || left < d.AtMost {
		d.AtMost = max(left, 1)
	}
	var lowered gang.Minimum
	if d.Roles, lowered = slice.limit(d.Roles); lowered > 0 {
		d.Parts, _ = slice.limit(d.Parts)
		d.Min = max(d.Min-lowered, 1)
	}
}

// followsOwner reports whether the gang is that of one of the pod's owners, and has its minimum from that owner's size.
func followsOwner(q *sources.Query, d *gang.Declaration) bool {
	if asked, _ := q.MinCount(); !d.Inferred && asked != gang.All {
		return false
	}
	for owner := range q.Owners() {
		if owner.UID == d.Gang.UID {
			return true
		}
	}
	return false
}

// limit lowers the minimum of each role to what is admitted of the pod set of that name, and returns by how much in all.
func (w *workload) limit(roles []gang.Part) (_ []gang.Part, lowered gang.Minimum) {
	names := sets.New[string]()
	for _, set := range w.Spec.PodSets {
		names.Insert(set.Name)
	}
	roles = slices.Clone(roles)
	for i, role := range roles {
		name := strings.ToLower(role.Name)
		if role.Kind != gang.RoleKind || !names.Has(name) {
			continue
		}
		if admitted, _ := w.sizes(name); gang.Minimum(admitted) < role.Min {
			roles[i].Min, lowered = gang.Minimum(admitted), lowered+role.Min-gang.Minimum(admitted)
		}
	}
	return roles, lowered
}

// currentSlice returns the latest admitted slice of the pod's job, or nil if that is not elastic. The pod
// itself may name a slice that has been replaced.
func (s *source) currentSlice(q *sources.Query) *workload {
	first := q.Pod.Annotations[sliceKey]
	if first == "" {
		return nil
	}
	var admitted []*workload
	replaced := sets.New[string]()
	for _, controller := range s.possibleJobs(q, first) {
		key, found := s.workloads.AllControlledBy(q.Pod.Namespace, controller)
		q.DependOn(key)
		for _, w := range found {
			if w.Status.Admission != nil && cmp.Or(w.Annotations[sliceKey], w.Name) == first {
				admitted = append(admitted, w)
				replaced.Insert(w.Annotations[replacementKey])
			}
		}
	}
	// Times are in whole seconds, so they decide only where a slice in between is gone.
	admitted = slices.DeleteFunc(admitted, func(w *workload) bool { return replaced.Has(w.Namespace + "/" + w.Name) })
	if len(admitted) == 0 {
		return nil
	}
	return slices.MaxFunc(admitted, func(a, b *workload) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// possibleJobs returns the objects that may control the pod's slices: its owners, and the controller of the first slice while that exists.
func (s *source) possibleJobs(q *sources.Query, firstSlice string) []types.UID {
	jobs := sets.New(q.Controller.UID)
	for owner := range q.Owners() {
		jobs.Insert(owner.UID, sources.ControllerOf(owner.Object).UID)
	}
	if w, _, err := s.workloads.Find(q, firstSlice); err == nil {
		jobs.Insert(sources.ControllerOf(w).UID)
	}
	return sets.List(jobs.Delete(""))
}
