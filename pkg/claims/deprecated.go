package claims

import v1 "k8s.io/api/core/v1"

// Survey is the state of the claims of some pods.
//
// Deprecated: Use States.
type Survey = States

// Survey looks up the claims of pods.
//
// Deprecated: Use Reader.States.
func (r Reader) Survey(pods []*v1.Pod) States { return r.States(pods) }

// Likeness is equal for pods whose claims are interchangeable.
//
// Deprecated: Use States.ShapeKey.
func (s States) Likeness(pod *v1.Pod) string { return s.ShapeKey(pod) }

// Following returns a pod as it is tried after other users of its volumes.
//
// Deprecated: Use States.WithoutPendingSharedVolumes.
func (s States) Following(pod *v1.Pod, trialUsers map[Claim]int) *v1.Pod {
	return s.WithoutPendingSharedVolumes(pod, trialUsers)
}
