// Package order ranks the gangs that wait within one priority: by their namespace's use of its
// share, by size, and by age, as the arguments say. It is pure.
package order

import (
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

// UndeclaredRuntime stands for that of a gang which declares none. Such gangs are then ordered by their
// accelerators alone, and come after short work of the same size that does declare.
const UndeclaredRuntime = 24 * time.Hour

// Order ranks by age unless its Queue says otherwise.
type Order struct {
	config.Queue
	// Accelerators counts those that a pod asks for. It is called only under the order Smallest.
	Accelerators func(*v1.Pod) int64
	// Share is as in a gang.Rank. It is called only under fair sharing.
	Share func(namespace string) int
}

// IsFair reports whether fair sharing is on.
func (o Order) IsFair() bool { return o.FairShare == config.Enabled }

// IsByAge reports whether age alone decides.
func (o Order) IsByAge() bool { return !o.IsFair() && o.Order != config.OrderSmallest }

// OfGang returns the rank of a gang that was first seen at some time.
func (o Order) OfGang(id gang.ID, members *gangindex.Gang, seen, now time.Time) gang.Rank {
	tally := members.Tally()
	rank := o.withShare(tally.Rank(seen), id.Namespace)
	if tally.Goal == nil || !o.IsBySize(rank, now) {
		return rank
	}
	pods := members.GoalPods()
	var accelerators float64
	for _, pod := range pods {
		accelerators += float64(o.Accelerators(pod))
	}
	accelerators *= float64(tally.Goal.Least()) / float64(len(pods))
	for _, set := range tally.Declaration.Expected {
		accelerators += float64(set.Count) * float64(o.Accelerators(&v1.Pod{ObjectMeta: pods[0].ObjectMeta, Spec: set.Template.Spec}))
	}
	rank.Size = accelerators * seconds(members.Lifespan(pods), rank.Created)
	return rank
}

// OfPod returns the rank of a pod without a gang. It comes after the gangs that were seen in the second of its creation.
func (o Order) OfPod(pod *v1.Pod, lifespan gang.Lifespan, now time.Time) gang.Rank {
	created := pod.CreationTimestamp.Time
	rank := o.withShare(gang.Rank{Priority: corev1helpers.PodPriority(pod), Created: created, Seen: created.Add(time.Second)}, pod.Namespace)
	if o.IsBySize(rank, now) {
		rank.Size = float64(o.Accelerators(pod)) * seconds(lifespan, created)
	}
	return rank
}

func (o Order) withShare(rank gang.Rank, namespace string) gang.Rank {
	if o.IsFair() {
		rank.Share = o.Share(namespace)
	}
	return rank
}

// IsBySize reports whether a gang is served by its size at some time, rather than by its age.
func (o Order) IsBySize(rank gang.Rank, at time.Time) bool {
	return o.Order == config.OrderSmallest && at.Before(o.ByAgeFrom(rank))
}

// ByAgeFrom returns when a gang has waited so long that its size no longer counts.
func (o Order) ByAgeFrom(rank gang.Rank) time.Time { return rank.Created.Add(o.MaxDelay) }

// seconds counts a deadline from the gang's creation. A size that shrank with time would let equal gangs take each other's place for ever.
func seconds(lifespan gang.Lifespan, created time.Time) float64 {
	ends := lifespan.End(created)
	if ends.IsZero() {
		return UndeclaredRuntime.Seconds()
	}
	// A deadline that has passed must not make it as urgent as a gang that has waited too long.
	return max(ends.Sub(created).Seconds(), 1)
}
