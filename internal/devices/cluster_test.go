package devices

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
)

const driver = "gpu.example.com"

// cluster stands in for the scheduler's caches.
type cluster struct {
	fwk.SharedDRAManager
	nodes   []*v1.Node
	slices  sliceLister
	classes classLister
	claims  claimTracker
}

type (
	sliceLister  []*resourcev1.ResourceSlice
	classLister  map[string]*resourcev1.DeviceClass
	claimTracker struct {
		fwk.ResourceClaimTracker
		byName map[string]*resourcev1.ResourceClaim
	}
)

func (c *cluster) ResourceSlices() fwk.ResourceSliceLister  { return c.slices }
func (c *cluster) DeviceClasses() fwk.DeviceClassLister     { return c.classes }
func (c *cluster) ResourceClaims() fwk.ResourceClaimTracker { return c.claims }

func (l sliceLister) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) { return l, nil }

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) { return l[name], nil }

func (t claimTracker) Get(_, name string) (*resourcev1.ResourceClaim, error) {
	return t.byName[name], nil
}

func (claimTracker) GetPendingAllocation(types.UID) *resourcev1.AllocationResult { return nil }

func (t claimTracker) GatherAllocatedState() (*structured.AllocatedState, error) {
	state := &structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range t.byName {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, r := range claim.Status.Allocation.Devices.Results {
			switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
			case r.AdminAccess != nil && *r.AdminAccess:
			case r.ShareID == nil:
				state.AllocatedDevices.Insert(id)
			default:
				state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
			}
		}
	}
	return state, nil
}

func ofModel(model int) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.attributes[%q].model == %d", driver, model)}}}
}

// randomCluster has two nodes with pools of their own, and may have one that both reach.
func randomCluster(rng *rand.Rand) *cluster {
	c := &cluster{claims: claimTracker{byName: map[string]*resourcev1.ResourceClaim{}}, classes: classLister{
		"any":     {ObjectMeta: metav1.ObjectMeta{Name: "any"}},
		"model-0": {ObjectMeta: metav1.ObjectMeta{Name: "model-0"}, Spec: resourcev1.DeviceClassSpec{Selectors: ofModel(0)}},
	}}
	for _, name := range []string{"n1", "n2"} {
		c.nodes = append(c.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		for range 1 + rng.IntN(2) {
			c.addPool(rng, resourcev1.ResourceSliceSpec{NodeName: &name})
		}
	}
	if rng.IntN(4) == 0 {
		c.addPool(rng, resourcev1.ResourceSliceSpec{AllNodes: new(true)})
	}
	return c
}

func (c *cluster) addPool(rng *rand.Rand, spec resourcev1.ResourceSliceSpec) {
	spec.Driver, spec.Pool = driver, resourcev1.ResourcePool{Name: fmt.Sprintf("pool-%d-%d", rng.IntN(9), len(c.slices)), Generation: 2, ResourceSliceCount: 1}
	add := func(spec resourcev1.ResourceSliceSpec) {
		c.slices = append(c.slices, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("slice-", len(c.slices))}, Spec: spec})
	}
	counters := func(n int64) map[string]resourcev1.Counter {
		return map[string]resourcev1.Counter{"cores": {Value: *resource.NewQuantity(n, resource.DecimalSI)}}
	}
	const partitioned, consumable, incomplete, outdated, oneInEvery = 0, 1, 2, 3, 16
	kind := rng.IntN(oneInEvery)
	if kind == partitioned {
		spec.Pool.ResourceSliceCount++
		shared := spec
		shared.SharedCounters = []resourcev1.CounterSet{{Name: "chip", Counters: counters(3)}}
		add(shared)
	}
	for i := range 1 + rng.IntN(4) {
		d := resourcev1.Device{Name: fmt.Sprint("gpu-", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {IntValue: new(rng.Int64N(2))}}}
		if rng.IntN(8) == 0 {
			d.Taints = []resourcev1.DeviceTaint{{Key: "faulty", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}
		switch kind {
		case partitioned:
			d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "chip", Counters: counters(1 + rng.Int64N(2))}}
		case consumable:
			d.AllowMultipleAllocations, d.Capacity = new(true), map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("2")}}
		}
		spec.Devices = append(spec.Devices, d)
	}
	switch kind {
	case incomplete:
		spec.Pool.ResourceSliceCount++
	case outdated:
		old := spec
		old.Pool.Generation, old.Devices = 1, []resourcev1.Device{{Name: "gone", Attributes: spec.Devices[0].Attributes}}
		add(old)
	}
	add(spec)
}

// addPod returns a pod with new claims, and those.
func (c *cluster) addPod(rng *rand.Rand) (pod *v1.Pod, claims []*resourcev1.ResourceClaim) {
	pod = &v1.Pod{}
	for range 1 + rng.IntN(5)/4 {
		name := fmt.Sprint("claim-", len(c.claims.byName))
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		for i := range 1 + rng.IntN(5)/4 {
			claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, randomRequest(rng, fmt.Sprint("request-", i)))
		}
		if rng.IntN(10) == 0 {
			claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/model"))}}
		}
		c.claims.byName[name], claims = claim, append(claims, claim)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
	return pod, claims
}

func randomRequest(rng *rand.Rand, name string) resourcev1.DeviceRequest {
	r := &resourcev1.ExactDeviceRequest{
		DeviceClassName: []string{"any", "any", "model-0"}[rng.IntN(3)], AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1 + rng.Int64N(2),
	}
	switch rng.IntN(16) {
	case 0, 1:
		r.Selectors = ofModel(rng.IntN(2))
	case 2:
		r.Tolerations = []resourcev1.DeviceToleration{{Operator: resourcev1.DeviceTolerationOpExists}}
	case 3:
		r.AllocationMode, r.Count = resourcev1.DeviceAllocationModeAll, 0
	case 4:
		r.AdminAccess = new(true)
	case 5:
		r.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("1")}}
	case 6:
		return resourcev1.DeviceRequest{Name: name, FirstAvailable: []resourcev1.DeviceSubRequest{
			{Name: "first", DeviceClassName: "model-0", AllocationMode: r.AllocationMode, Count: 2},
			{Name: "second", DeviceClassName: "any", AllocationMode: r.AllocationMode, Count: 1},
		}}
	}
	return resourcev1.DeviceRequest{Name: name, Exactly: r}
}
