// Package leaderworkerset reads gangs from LeaderWorkerSets: one for each group.
package leaderworkerset

import (
	"context"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	prefix           = "leaderworkerset.sigs.k8s.io/"
	nameKey          = prefix + "name"
	groupIndexKey    = prefix + "group-index"
	workerIndexKey   = prefix + "worker-index"
	sizeKey          = prefix + "size"
	subgroupIndexKey = prefix + "subgroup-index"
	subgroupSizeKey  = prefix + "subgroup-size"
	exclusiveKey     = prefix + "exclusive-topology"
)

var kind = schema.GroupVersionKind{Group: "leaderworkerset.x-k8s.io", Version: "v1", Kind: "LeaderWorkerSet"}

type set struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		StartupPolicy string `json:"startupPolicy"`
		Replicas      *int32 `json:"replicas"`
		Group         struct {
			Size      *int32              `json:"size"`
			Leader    sources.PodTemplate `json:"leaderTemplate"`
			Worker    sources.PodTemplate `json:"workerTemplate"`
			Subgroups struct {
				Size int32 `json:"subGroupSize"`
			} `json:"subGroupPolicy"`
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
	isLeader := q.Pod.Labels[workerIndexKey] == "0"
	if isLeader {
		stage.Role = "leader"
		q.Owner.Headcount.Full, q.Owner.Headcount.Now = 1, 1 // The other leaders are in other gangs.
	} else {
		stage.Unit = subgroup(q.Pod, size)
	}
	stage.Roles = []sources.Role{{Name: "leader", Min: 1, Size: 1}, {Name: "worker", Min: size - 1, Size: size - 1}}
	switch {
	case !lws.leaderIsFirst() || size == 1:
	case isLeader:
		return q.InferSingle(lws.leaderStage(owner, stage.Gang, size))
	default:
		stage.Roles, stage.Set, stage.Later = stage.Roles[1:], "worker", "the leader starts before its workers are made, and does not count"
		// A group that is scaled away loses its leader first.
		if group, _ := strconv.Atoi(q.Pod.Labels[groupIndexKey]); group < int(ptr.Deref(lws.Spec.Replicas, 1)) {
			stage.Driver = leaderOf(stage.Gang)
		}
	}
	return q.Infer(stage)
}

// leaderStage is for a leader that starts before its workers are made. Under exclusive-topology they will be pinned to its domain.
func (s *set) leaderStage(owner *sources.Owner, workers gang.ID, size int) sources.Stage {
	expected := gang.Expected{Gang: workers, Set: "worker", Count: size - 1, Template: s.Spec.Group.Worker.Usable(), SameDomain: s.Annotations[exclusiveKey]}
	expected, minimum := sources.Later{Expected: expected, Owner: owner}.Expect()
	if minimum > 1 {
		expected.Count = min(expected.Count, s.inWholeSubgroups(int(minimum), size))
	}
	return sources.Stage{Gang: leaderOf(workers), Inseparable: true, Expected: []gang.Expected{expected}}
}

func leaderOf(workers gang.ID) gang.ID {
	return gang.ID{Ref: workers.Ref, Part: workers.Part + ", leader"}
}

// inWholeSubgroups rounds a number of workers up, as their gang does with its minimum.
func (s *set) inWholeSubgroups(workers, groupSize int) int {
	size := max(int(s.Spec.Group.Subgroups.Size), 1)
	first := firstSubgroup(size, groupSize)
	if first == 1 {
		return workers // A lone worker is no unit, and joins the others only if it is needed.
	}
	return first + (workers-first+size-1)/size*size
}

// firstSubgroup returns how many workers that has. Unless they alone divide evenly, the leader takes a place in it.
func firstSubgroup(size, groupSize int) int {
	if (groupSize-1)%size != 0 {
		return size - 1
	}
	return size
}

// subgroup returns a worker's unit. The leader is in none, since its gang always needs it.
func subgroup(pod *v1.Pod, groupSize int) gang.Unit {
	index := pod.Labels[subgroupIndexKey]
	size, err := strconv.Atoi(pod.Annotations[subgroupSizeKey])
	if index == "" || err != nil || size < 1 {
		return gang.Unit{}
	}
	if index == "0" {
		size = firstSubgroup(size, groupSize)
	}
	return gang.Unit{Name: "subgroup " + index, Size: size}
}
