package claims

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
)

// Reader reads claims from the scheduler's caches.
type Reader struct {
	Volumes corelisters.PersistentVolumeClaimLister
	// Supply lists the PersistentVolumes that those claims could be bound to.
	Supply  corelisters.PersistentVolumeLister
	Devices fwk.ResourceClaimTracker
}

// States holds the state of each claim of some pods of one namespace.
type States map[Claim]*state

type state struct {
	users int
	// pending is set for a claim that is not bound or allocated yet, and spec then says what it asks for.
	pending bool
	spec    string
	// manyNodes is set for a volume that is yet to be provisioned, to be mounted on several nodes.
	manyNodes bool
	// allocated is the ResourceClaim, if it has its devices.
	allocated *resourcev1.ResourceClaim
}

// States looks up the claims of pods. One that cannot be read counts as not pending; the scheduler's
// plugins will say what is wrong with it.
func (r Reader) States(pods []*v1.Pod) States {
	states := States{}
	for _, pod := range pods {
		for _, claim := range Of(pod) {
			if states[claim] == nil {
				states[claim] = r.read(pod.Namespace, claim)
			}
			states[claim].users++
		}
	}
	return states
}

// Competes reports whether a pod competes with others for a node's devices or volumes: it has a
// ResourceClaim, or a PVC that is not bound yet.
func (r Reader) Competes(pod *v1.Pod) bool {
	return slices.ContainsFunc(Of(pod), func(c Claim) bool { return c.Kind == deviceKind || r.read(pod.Namespace, c).pending })
}

// HasUnboundVolume reports whether a pod has a PVC that is not bound yet.
func (r Reader) HasUnboundVolume(pod *v1.Pod) bool {
	return slices.ContainsFunc(Of(pod), func(c Claim) bool { return c.Kind == volumeKind && r.read(pod.Namespace, c).pending })
}

// HasLocalVolume reports whether a pod has a PVC that is not bound yet, or whose volume only some nodes can reach.
func (r Reader) HasLocalVolume(pod *v1.Pod) bool {
	return slices.ContainsFunc(Of(pod), func(c Claim) bool {
		if c.Kind != volumeKind {
			return false
		}
		claim, err := r.Volumes.PersistentVolumeClaims(pod.Namespace).Get(c.Name)
		if err != nil {
			return true
		}
		volume, err := r.Supply.Get(claim.Spec.VolumeName)
		return err != nil || volume.Spec.NodeAffinity != nil || volume.Labels[v1.LabelTopologyZone] != ""
	})
}

func (r Reader) read(namespace string, claim Claim) *state {
	if claim.Kind == deviceKind {
		c, err := r.Devices.Get(namespace, claim.Name)
		switch {
		case err != nil || c.DeletionTimestamp != nil:
			return &state{}
		case c.Status.Allocation != nil:
			return &state{allocated: c}
		}
		return &state{pending: true, spec: c.Spec.String()}
	}
	c, err := r.Volumes.PersistentVolumeClaims(namespace).Get(claim.Name)
	if err != nil || c.Spec.VolumeName != "" || c.DeletionTimestamp != nil {
		return &state{}
	}
	shareable := slices.Contains(c.Spec.AccessModes, v1.ReadWriteMany) || slices.Contains(c.Spec.AccessModes, v1.ReadOnlyMany)
	return &state{
		pending:   true,
		spec:      c.Spec.String() + volumehelpers.GetPersistentVolumeClaimClass(c) + c.Annotations[volumehelpers.AnnSelectedNode],
		manyNodes: shareable && !r.hasMatchingVolume(c),
	}
}

// hasMatchingVolume reports whether a volume exists that a claim could be bound to.
func (r Reader) hasMatchingVolume(claim *v1.PersistentVolumeClaim) bool {
	volumes, _ := r.Supply.List(labels.Everything()) // A lister does not fail.
	return slices.ContainsFunc(volumes, func(pv *v1.PersistentVolume) bool {
		available := pv.Spec.ClaimRef == nil || volumehelpers.IsVolumeBoundToClaim(pv, claim)
		sameClass := volumehelpers.GetPersistentVolumeClass(pv) == volumehelpers.GetPersistentVolumeClaimClass(claim)
		return available && sameClass &&
			volumehelpers.CheckAccessModes(claim, pv) && pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0
	})
}

// Stale returns the allocated ResourceClaims that no pod but the given pending ones has reserved. A
// scheduler leaves such claims behind if it is killed during a start. One that nobody has reserved may
// be allocated on purpose, so it is returned only if the gang lacks devices.
func (s States) Stale(pods []*v1.Pod, devicesLacking bool) []*resourcev1.ResourceClaim {
	members := sets.New[types.UID]()
	for _, pod := range pods {
		members.Insert(pod.UID)
	}
	var stale []*resourcev1.ResourceClaim
	for _, state := range s {
		c := state.allocated
		if c == nil || reservedForOthers(c, members) {
			continue
		}
		if devicesLacking || len(c.Status.ReservedFor) > 0 {
			stale = append(stale, c)
		}
	}
	return stale
}

// ShapeKey is equal for pods whose claims are interchangeable: the same ones, or pending ones of their
// own with the same spec, as a template makes them.
func (s States) ShapeKey(pod *v1.Pod) string {
	var key strings.Builder
	for _, claim := range Of(pod) {
		if c := s[claim]; c.pending && c.users == 1 {
			key.WriteString(claim.Kind + " like " + c.spec + "\n")
		} else {
			key.WriteString(claim.String() + "\n")
		}
	}
	if len(Devices(pod)) < len(pod.Spec.ResourceClaims) { // A placeholder has only the names of templates.
		for _, asked := range pod.Spec.ResourceClaims {
			key.WriteString(asked.String())
		}
	}
	return key.String()
}

// SharesDevice reports whether several of the pods use a ResourceClaim.
func (s States) SharesDevice(name string) bool {
	state := s[Claim{deviceKind, name}]
	return state != nil && state.users > 1
}

// WithoutPendingSharedVolumes returns the pod without the volumes for many nodes that are yet to be
// provisioned and that another member uses on trial. The scheduler would tie the pod to that member's
// node, although it can go anywhere once the volume exists.
func (s States) WithoutPendingSharedVolumes(pod *v1.Pod, trialUsers map[Claim]int) *v1.Pod {
	leftOut := func(v v1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return false
		}
		claim := Claim{volumeKind, v.PersistentVolumeClaim.ClaimName}
		return trialUsers[claim] > 0 && s[claim].manyNodes
	}
	if !slices.ContainsFunc(pod.Spec.Volumes, leftOut) {
		return pod
	}
	copied := *pod
	copied.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), leftOut)
	return &copied
}

// Use is what a member's claims ask of the start of its gang.
type Use struct {
	// Leads is set for the first user of a pending claim that later members share. They can pass their
	// Filters only once it has passed PreBind.
	Leads bool
	// SharesDevice is set if other members write to one of its ResourceClaims too.
	SharesDevice bool
	// Allocates lists the ResourceClaims that the start allocates.
	Allocates []string
}

// Uses returns the uses of the members of a plan that have claims.
func (s States) Uses(plan []*v1.Pod) map[types.UID]Use {
	users, seen := map[Claim]int{}, map[Claim]bool{}
	for _, pod := range plan {
		for _, claim := range Of(pod) {
			users[claim]++
		}
	}
	uses := map[types.UID]Use{}
	for i, pod := range plan {
		for _, claim := range Of(pod) {
			use, pending, shared := uses[pod.UID], s[claim].pending, users[claim] > 1
			firstUser, lastMember := !seen[claim], i == len(plan)-1
			if pending && shared && firstUser && !lastMember {
				use.Leads = true
			}
			if shared && claim.Kind == deviceKind {
				use.SharesDevice = true
			}
			if pending && claim.Kind == deviceKind {
				use.Allocates = append(use.Allocates, claim.Name)
			}
			uses[pod.UID], seen[claim] = use, true
		}
	}
	return uses
}
