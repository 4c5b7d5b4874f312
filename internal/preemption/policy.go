package preemption

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"muster.dev/muster/internal/backfill"
	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/apis/config"
)

const (
	// TerminationSlack is how long after its grace period a pod is still expected to go.
	TerminationSlack = time.Minute
	// MaxGracePeriod is the most of a pod's grace period that a gang waits for before it looks elsewhere.
	MaxGracePeriod = time.Hour
)

// IsDaemon reports whether a DaemonSet or a kubelet would put the pod back on the same node.
func IsDaemon(pod *v1.Pod) bool {
	_, static := pod.Annotations[v1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return static || owner != nil && owner.Kind == "DaemonSet"
}

// priority is the highest of the pod's and its gang's, since the gang may not survive its eviction.
func (p *Pod) priority() int32 {
	if own := corev1helpers.PodPriority(p.Pod); p.placedGang() == nil || own > p.placedGang().Priority {
		return own
	}
	return p.placedGang().Priority
}

// declaredEnd returns when the pod has said that it ends, or zero. Backfill cannot take its deadline back.
func (p *Pod) declaredEnd() time.Time {
	if deadline := backfill.Deadline(p.Pod); !deadline.IsZero() {
		return deadline
	}
	return gangindex.DeclaredEnd(p.Pod, p.Lifespan)
}

func (r *Request) isSibling(p *Pod) bool { return p.placedGang() != nil && p.placedGang().ID == r.Gang }

// mayEvict reports whether the policy lets the gang have a pod evicted. Overdue
// backfill is not exempt here, because its user could have arranged for the exemption. Only a strict budget protects it.
func (r *Request) mayEvict(p *Pod) bool {
	return r.isOverdue(p) || r.outranks(p) && !r.protectedUntil(p).After(r.Now)
}

// Evicts reports whether the gang may evict anyone.
func (r Request) Evicts() bool { return r.EvictsLower || r.EvictsOverdue }

// outranks reports whether the gang may evict a pod for its priority, once that is no longer protected.
func (r *Request) outranks(p *Pod) bool {
	foreign := !p.Ours || p.placedGang() != nil && p.placedGang().Inseparable && p.placedGang().Foreign
	exempt := IsDaemon(p.Pod) || foreign && !r.Args.Preemption.OtherSchedulers
	return r.EvictsLower && p.priority() < r.Rank.Priority && !exempt
}

func (r *Request) isOverdue(p *Pod) bool {
	from := r.overdueFrom(p)
	return !from.IsZero() && !from.After(r.Now)
}

// overdueFrom returns from when the gang may evict a pod as overdue backfill, or zero if it never may.
func (r *Request) overdueFrom(p *Pod) time.Time {
	if !r.EvictsOverdue || p.priority() > r.Rank.Priority || r.isSibling(p) {
		return time.Time{}
	}
	deadline := backfill.Deadline(p.Pod)
	if deadline.IsZero() {
		return time.Time{}
	}
	return deadline.Add(r.Args.Reservation.Overstay)
}

// termination says whether a pod's room becomes free if the gang does nothing.
type termination int

const (
	staying termination = iota
	// leaving pods free their room soon.
	leaving
	// stuck pods are terminating, but their room cannot be counted on.
	stuck
)

func (r *Request) terminationOf(p *Pod) termination {
	if p.DeletionTimestamp == nil || r.hasTooMuchGrace(p) {
		if p.Evicted {
			return leaving
		}
		return staying
	}
	left := p.DeletionTimestamp.Sub(r.Now)
	if left <= -TerminationSlack || left > MaxGracePeriod+TerminationSlack || r.isHeldForReplacement(p) {
		return stuck
	}
	return leaving
}

// hasTooMuchGrace reports whether overdue backfill is terminating more slowly than
// an eviction would let it. Deleting it again shortens its grace period.
func (r *Request) hasTooMuchGrace(p *Pod) bool {
	return r.isOverdue(p) && p.DeletionTimestamp.Sub(r.Now) > r.Args.Reservation.Overstay+time.Second
}

// isHeldForReplacement reports whether a terminating pod's room will go to its own gang first.
func (r *Request) isHeldForReplacement(p *Pod) bool {
	if r.Args.Repair.Mode != config.Enabled || !p.Ours || gangindex.Preempted(p.Pod) {
		return false
	}
	return p.placedGang() != nil && p.placedGang().Short && !r.isSibling(p) && p.placedGang().Priority >= r.Rank.Priority
}
