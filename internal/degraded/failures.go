package degraded

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

const (
	// Memory is how long a failure counts against its node.
	Memory = 24 * time.Hour
	// failuresToAvoid allows for one failure that was the workload's own fault.
	failuresToAvoid = 2
	// incidentSpan outlasts the ten minutes for which PyTorch's members wait for one that is gone.
	incidentSpan = 15 * time.Minute

	// maxEntries bounds the workloads and the gangs that are remembered, and maxFailures the failures of each workload.
	maxEntries  = 4096
	maxFailures = 32
)

// Failures remembers on which nodes each workload's members have failed. A workload is the object of
// a gang, so that the restarts of a JobSet, which are gangs of their own, share it. Its zero value is ready for use.
type Failures struct {
	// byWorkload has the oldest first.
	byWorkload map[gang.Ref][]failure
	incidents  map[gang.ID]incident
}

type failure struct {
	pod  types.UID
	node string
	at   time.Time
}

// incident is the first loss of a gang since it last started. Members that fail after it are taken to fall with it.
type incident struct {
	first Loss
	// seen is when it was added, which is more exact than the API's times.
	seen time.Time
}

// includes reports whether both members were running when the first of them was lost.
func (i incident) includes(l Loss) bool {
	return !l.Bound.After(i.first.At) && !i.first.Bound.After(l.At) && l.At.Sub(i.first.At).Abs() < incidentSpan
}

// precedes puts a failure before a deletion of the same second, with which the owner has answered it.
func (l Loss) precedes(other Loss) bool {
	return l.At.Before(other.At) || l.At.Equal(other.At) && l.Cause == Failed && other.Cause == Deleted
}

// Add takes a loss of any cause, since a member that is preempted makes its siblings fail as much as one that crashes.
func (f *Failures) Add(id gang.ID, l Loss, now time.Time) {
	if f.incidents == nil {
		f.byWorkload, f.incidents = map[gang.Ref][]failure{}, map[gang.ID]incident{}
	}
	known := f.byWorkload[id.Ref]
	if slices.ContainsFunc(known, func(other failure) bool { return other.pod == l.Pod }) {
		return
	}
	current, open := f.incidents[id]
	follows := open && current.includes(l)
	switch {
	case follows && l.precedes(current.first):
		// Kubelets do not report in the order in which their pods have ended.
		if current.first.Cause == Failed {
			known = slices.DeleteFunc(known, func(other failure) bool { return other.pod == current.first.Pod })
		}
		follows, current.first = false, l
		f.incidents[id] = current
	case !follows && (!open || l.At.After(current.first.At)):
		f.incidents[id] = incident{l, now}
	}

	// No sibling makes a node die, or a kubelet reject a pod. But each counts once, however many pods it takes.
	nodesFault := l.Cause == NodeDied || l.Cause == Rejected
	counted := follows && slices.ContainsFunc(known, func(other failure) bool { return other.node == l.Node && !other.at.Before(current.first.At) })
	if nodesFault && !counted || l.Cause == Failed && !follows {
		known = append(known, failure{l.Pod, l.Node, l.At})
		slices.SortStableFunc(known, func(a, b failure) int { return a.at.Compare(b.at) })
		known = slices.Delete(known, 0, max(len(known)-maxFailures, 0))
	}
	if f.byWorkload[id.Ref] = known; len(known) == 0 {
		delete(f.byWorkload, id.Ref)
	}
	dropOldest(f.byWorkload, func(list []failure) time.Time { return list[len(list)-1].at })
	dropOldest(f.incidents, func(i incident) time.Time { return i.seen })
}

// dropOldest halves a map that is full, so that its cost is shared by many additions.
func dropOldest[K comparable, V any](entries map[K]V, timeOf func(V) time.Time) {
	if len(entries) <= maxEntries {
		return
	}
	times := make([]time.Time, 0, len(entries))
	for _, entry := range entries {
		times = append(times, timeOf(entry))
	}
	slices.SortFunc(times, time.Time.Compare)
	maps.DeleteFunc(entries, func(_ K, entry V) bool { return !timeOf(entry).After(times[len(times)/2]) })
}

// Started says when a gang last had members started. A failure after that is a new one.
func (f *Failures) Started(id gang.ID, at time.Time) {
	if current, open := f.incidents[id]; open && at.After(current.seen) {
		delete(f.incidents, id)
	}
}

// FirstLoss returns the loss with which a gang's latest trouble began. It is known even once the gang has no pod left.
func (f *Failures) FirstLoss(id gang.ID) (Loss, bool) {
	current, open := f.incidents[id]
	return current.first, open
}

// NodesToAvoid returns the nodes on which a gang's workload has failed again and again.
func (f *Failures) NodesToAvoid(id gang.ID, now time.Time) (nodes []string) {
	counts := map[string]int{}
	for _, failed := range f.byWorkload[id.Ref] {
		if now.Sub(failed.at) >= Memory {
			continue
		}
		if counts[failed.node]++; counts[failed.node] == failuresToAvoid {
			nodes = append(nodes, failed.node)
		}
	}
	return nodes
}
