// Package leaderworkerset reads gangs from LeaderWorkerSets: one for each group.
package leaderworkerset

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	prefix         = "leaderworkerset.sigs.k8s.io/"
	nameKey        = prefix + "name"
	groupIndexKey  = prefix + "group-index"
	workerIndexKey = prefix + "worker-index"
	sizeKey        = prefix + "size"
	exclusiveKey   = prefix + "exclusive-topology"
)

var kind = schema.GroupVersionKind{Group: "leaderworkerset.x-k8s.io", Version: "v1", Kind: "LeaderWorkerSet"}

type set struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		StartupPolicy string `json:"startupPolicy"`
		Replicas      *int32 `json:"replicas"`
		Group         struct {
			Size   *int32              `json:"size"`
			Leader sources.PodTemplate `json:"leaderTemplate"`
			Worker sources.PodTemplate `json:"workerTemplate"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

func (*set) Describe() sources.Owner { return sources.Owner{} }

// leaderIsFirst reports whether a group's workers are made only once its leader has started.
func (s *set) leaderIsFirst() bool {
	_, exclusive := s.Annotations[exclusiveKey]
	return exclusive || s.Spec.StartupPolicy == "LeaderReady"
}

type source struct{ sources.Custom[set, *set] }

// New is a sources.Factory.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	return source{sources.NewCustom[set](ctx, env, kind, "leaderworkersets")}, nil
}

// Owner also leads from the workers' StatefulSet, which their leader pod owns, to the set.
func (s source) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	name := q.Pod.Labels[nameKey]
	if controller.Kind != "Pod" || name == "" || q.Owner == nil {
		return s.Custom.Owner(q, controller)
	}
	ref := gang.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: controller.Namespace, Name: name}
	owner, err := s.Custom.Owner(q, ref)
	if err != nil {
		return nil, err
	}
	ref.UID = owner.Object.GetUID()
	owner.Ref = ref
	return owner, nil
}

func (source) Declare(q *sources.Query) sources.Answer {
	owner, lws := sources.OwnerOf[*set](q)
	if owner == nil {
		return sources.Pass()
	}
	// A group is updated as a whole, so the revision of the leaders' StatefulSet does not matter.
	q.Owner.Outdated = false
	stage := sources.Stage{Gang: gang.ID{Ref: owner.Ref, Part: "group " + q.Pod.Labels[groupIndexKey]}, Role: "worker", Inseparable: true}
	// The annotation has the group size of the pod's own revision, which during an update differs from the set's.
	size, err := strconv.Atoi(q.Pod.Annotations[sizeKey])
	if err != nil || size < 1 {
		return sources.Stopped(stage.Gang, gang.Waitf(gang.InvalidValue, "%s is %.63q; it must be the number of pods in the group", sizeKey, q.Pod.Annotations[sizeKey]))
	}
	if q.Pod.Labels[workerIndexKey] == "0" {
		stage.Role = "leader"
		q.Owner.Headcount.Full, q.Owner.Headcount.Now = 1, 1 // The other leaders are in other gangs.
	}
	stage.Roles = []sources.Role{{Name: "leader", Min: 1, Size: 1}, {Name: "worker", Min: size - 1, Size: size - 1}}

	if lws.leaderIsFirst() {
		if stage.Role == "leader" {
			return sources.Outside()
		}
		stage.Roles, stage.Later = stage.Roles[1:], "the leader starts before its workers are made, and does not count"
	}
	return q.Infer(stage)
}
