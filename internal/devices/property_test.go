package devices

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
)

var seeds = flag.Int("seeds", 1000, "how many random clusters to compare with the allocator")

// allocate runs the real allocator on all slices, as the scheduler's plugin does. It returns nil if the claims do not fit.
func (c *cluster) allocate(t *testing.T, inv *Inventory, node *v1.Node, claims []*resourcev1.ResourceClaim) []resourcev1.AllocationResult {
	t.Helper()
	state, _ := c.claims.GatherAllocatedState()
	allocator, err := structured.NewAllocator(t.Context(), inv.features, *state, c.classes, c.slices, inv.cel)
	if err != nil {
		t.Fatal(err)
	}
	results, _ := allocator.Allocate(t.Context(), node, claims) // An error refuses the node too.
	return results
}

func namesOf(results []resourcev1.DeviceRequestAllocationResult) (names []string) {
	for _, r := range results {
		names = append(names, r.Pool+"/"+r.Device)
	}
	return names
}

// randomView returns a view of a random cluster. All share the compiled selectors of one inventory.
func randomView(t *testing.T, rng *rand.Rand, like *Inventory) (*cluster, *Inventory, *View) {
	t.Helper()
	c := randomCluster(rng)
	inv := NewInventory(c)
	inv.cel = like.cel
	view, err := inv.NewView(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return c, inv, view
}

func TestViewGivesEachPodTheDevicesThatTheAllocatorWould(t *testing.T) {
	first := NewInventory(nil)
	var placedByCounting, refusedByCounting int
	for seed := range uint64(*seeds) {
		rng := rand.New(rand.NewPCG(seed, 0))
		c, inv, view := randomView(t, rng, first)
		for i := range 8 {
			pod, claims := c.addPod(rng)
			node, calls := c.nodes[rng.IntN(len(c.nodes))], view.AllocatorCalls()
			status, results := view.Place(inv.Demand(pod, nil), node), c.allocate(t, inv, node, claims)
			if status.IsSuccess() != (results != nil) {
				t.Fatalf("seed %d, pod %d: the view says %v, and the allocator %v", seed, i, status, results)
			}
			counted := view.AllocatorCalls() == calls
			if results == nil {
				if counted {
					refusedByCounting++
				}
				continue
			}
			var want []string
			for i, claim := range claims {
				claim.Status.Allocation, want = &results[i], append(want, namesOf(results[i].Devices.Results)...)
			}
			if got := namesOf(view.trials[len(view.trials)-1].results); !slices.Equal(got, want) {
				t.Fatalf("seed %d, pod %d: the view gives %v, and the allocator %v", seed, i, got, want)
			}
			if counted {
				placedByCounting++
			}
		}
	}
	if placedByCounting < *seeds || refusedByCounting < *seeds {
		t.Errorf("counting placed only %d pods and refused %d", placedByCounting, refusedByCounting)
	}
}

// The search takes these counts as proof that a gang does not fit.
func TestNoNodeTakesMorePodsThanItsFreeDevicesAllow(t *testing.T) {
	first := NewInventory(nil)
	for seed := range uint64(*seeds) {
		rng := rand.New(rand.NewPCG(seed, 1))
		c, inv, view := randomView(t, rng, first)
		pod, claims := c.addPod(rng)
		most := int64(10)
		for _, count := range inv.Demand(pod, nil).Counts() {
			most = min(most, view.Usage(count.Selection, c.nodes[0]).Free()/count.Devices)
		}
		for placed := range int64(10) {
			results := c.allocate(t, inv, c.nodes[0], claims)
			if results == nil {
				break
			}
			if placed == most {
				t.Fatalf("seed %d: the allocator places more than %d pods", seed, most)
			}
			for i := range results {
				c.claims.byName[string(rune('a'+placed))+claims[i].Name] = &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{Allocation: &results[i]}}
			}
		}
	}
}
