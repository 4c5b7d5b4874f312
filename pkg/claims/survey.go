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
	Supply  corelisters.PersistentVolumeLister
	Devices fwk.ResourceClaimTracker
}

// Survey is the state of the claims of some pods of one namespace.
type Survey map[Claim]*state

type state struct {
	users int
	// open is set for a claim that waits for its first consumer, and spec then says what it asks for.
	open bool
	spec string
	// manyNodes is set for a volume that is yet to be provisioned, to be mounted on several nodes.
	manyNodes bool
	// allocated is the device claim, if it has its devices.
	allocated *resourcev1.ResourceClaim
}

// Survey looks up the claims of pods. One that cannot be read counts as not
// open; the scheduler's plugins will say what is wrong with it.
func (r Reader) Survey(pods []*v1.Pod) Survey {
	survey := Survey{}
	for _, pod := range pods {
		for _, claim := range Of(pod) {
			if survey[claim] == nil {
				survey[claim] = r.read(pod.Namespace, claim)
			}
			survey[claim].users++
		}
	}
	return survey
}

// Competes reports whether a pod has a claim that picks from what a node offers:
// any device, or a volume that is not bound yet.
func (r Reader) Competes(pod *v1.Pod) bool {
	return slices.ContainsFunc(Of(pod), func(c Claim) bool { return c.Kind == deviceKind || r.read(pod.Namespace, c).open })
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
		return &state{open: true, spec: c.Spec.String()}
	}
	c, err := r.Volumes.PersistentVolumeClaims(namespace).Get(claim.Name)
	if err != nil || c.Spec.VolumeName != "" || c.DeletionTimestamp != nil {
		return &state{}
	}
	shareable := slices.Contains(c.Spec.AccessModes, v1.ReadWriteMany) || slices.Contains(c.Spec.AccessModes, v1.ReadOnlyMany)
	return &state{
		open:      true,
		spec:      c.Spec.String() + volumehelpers.GetPersistentVolumeClaimClass(c) + c.Annotations[volumehelpers.AnnSelectedNode],
		manyNodes: shareable && !r.inStock(c),
	}
}

// inStock reports whether a volume exists that a claim could be bound to.
func (r Reader) inStock(claim *v1.PersistentVolumeClaim) bool {
	volumes, _ := r.Supply.List(labels.Everything()) // A lister does not fail.
	return slices.ContainsFunc(volumes, func(pv *v1.PersistentVolume) bool {
		return (pv.Spec.ClaimRef == nil || volumehelpers.IsVolumeBoundToClaim(pv, claim)) &&
			volumehelpers.GetPersistentVolumeClass(pv) == volumehelpers.GetPersistentVolumeClaimClass(claim) &&
			volumehelpers.CheckAccessModes(claim, pv) && pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0
	})
}

// Stale returns the allocated device claims that none but the given pending pods
// have reserved, as a scheduler leaves them that was killed during a start. One
// that nobody has reserved may be meant to stay, and is returned only if devices
// stand in the way.
func (s Survey) Stale(pending []*v1.Pod, inTheWay bool) []*resourcev1.ResourceClaim {
	members := sets.New[types.UID]()
	for _, pod := range pending {
		members.Insert(pod.UID)
	}
	var stale []*resourcev1.ResourceClaim
	for _, state := range s {
		if c := state.allocated; c != nil && (inTheWay || len(c.Status.ReservedFor) > 0) && !reservedForOthers(c, members) {
			stale = append(stale, c)
		}
	}
	return stale
}

// Likeness is equal for pods whose claims are interchangeable: the same ones, or
// open ones of their own that ask for the same, as a template makes them.
func (s Survey) Likeness(pod *v1.Pod) string {
	var likeness strings.Builder
	for _, claim := range Of(pod) {
		if c := s[claim]; c.open && c.users == 1 {
			likeness.WriteString(claim.Kind + " like " + c.spec + "\n")
		} else {
			likeness.WriteString(claim.String() + "\n")
		}
	}
	return likeness.String()
}

// Following returns a pod as it is tried once other members have begun to claim
// the given volumes. The scheduler would tie it to their node until the volume
// exists, although a volume for many nodes then lets it go anywhere.
func (s Survey) Following(pod *v1.Pod, begun map[Claim]int) *v1.Pod {
	awaited := func(v v1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return false
		}
		claim := Claim{volumeKind, v.PersistentVolumeClaim.ClaimName}
		return begun[claim] > 0 && s[claim].manyNodes
	}
	if !slices.ContainsFunc(pod.Spec.Volumes, awaited) {
		return pod
	}
	follower := *pod
	follower.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), awaited)
	return &follower
}

// Use is what a member's claims ask of the start of its gang.
type Use struct {
	// Leads is set for the first user of an open claim that later members share.
	// They can pass their Filters only once it has passed PreBind.
	Leads bool
	// SharesDevice is set if other members write to one of its ResourceClaims too.
	SharesDevice bool
	// Allocates lists the ResourceClaims that the start allocates.
	Allocates []string
}

// Uses returns the uses of the members of a plan that have claims.
func (s Survey) Uses(plan []*v1.Pod) map[types.UID]Use {
	users, seen := map[Claim]int{}, map[Claim]bool{}
	for _, pod := range plan {
		for _, claim := range Of(pod) {
			users[claim]++
		}
	}
	uses := map[types.UID]Use{}
	for i, pod := range plan {
		for _, claim := range Of(pod) {
			use, open, shared := uses[pod.UID], s[claim].open, users[claim] > 1
			if open && shared && !seen[claim] && i < len(plan)-1 {
				use.Leads = true
			}
			if shared && claim.Kind == deviceKind {
				use.SharesDevice = true
			}
			if open && claim.Kind == deviceKind {
				use.Allocates = append(use.Allocates, claim.Name)
			}
			uses[pod.UID], seen[claim] = use, true
		}
	}
	return uses
}
