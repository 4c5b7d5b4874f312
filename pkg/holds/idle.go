package holds

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"muster.dev/muster/pkg/contention"
)

// Use is a resource that is held for a purpose.
type Use struct {
	Purpose  contention.Purpose
	Resource v1.ResourceName
}

// AddIdle adds up how much of the room that is held on a node is not in use, in cores, bytes and pieces.
func AddIdle(idle map[Use]float64, node fwk.NodeInfo, held []Hold) {
	free := amounts(node.GetAllocatable())
	for name, used := range amounts(node.GetRequested()) {
		free[name] -= used
	}
	present := sets.New[types.UID]()
	for _, pod := range node.GetPods() {
		present.Insert(pod.GetPod().UID)
	}
	for _, h := range held {
		if present.Has(h.Pod.Pod.UID) {
			continue // A preemptor's holds last until all its members are bound.
		}
		for name, asked := range amounts(h.Pod.CalculateResource().Resource) {
			if amount := min(asked, free[name]); amount > 0 {
				idle[Use{h.Purpose, name}] += amount
				free[name] -= amount
			}
		}
	}
}

func amounts(r fwk.Resource) map[v1.ResourceName]float64 {
	all := map[v1.ResourceName]float64{v1.ResourceCPU: float64(r.GetMilliCPU()) / 1000, v1.ResourceMemory: float64(r.GetMemory())}
	for name, amount := range r.GetScalarResources() {
		all[name] = float64(amount)
	}
	return all
}
