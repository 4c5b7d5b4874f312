package devices

import (
	"context"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// This file counts devices by class alone, for shares, sizes and estimates.

// DeviceClasses returns all of them.
func (inv *Inventory) DeviceClasses() []*resourcev1.DeviceClass {
	classes, _ := inv.manager.DeviceClasses().List() // A lister does not fail.
	return classes
}

// HasClass reports whether a DeviceClass exists.
func (inv *Inventory) HasClass(name string) bool {
	_, err := inv.manager.DeviceClasses().Get(name)
	return err == nil
}

// NameOf returns the extended resource that a class backs, or else the name of the class.
func (inv *Inventory) NameOf(class string) string {
	if c, err := inv.manager.DeviceClasses().Get(class); err == nil && c.Spec.ExtendedResourceName != nil {
		return *c.Spec.ExtendedResourceName
	}
	return class
}

// Asked returns how many devices of each class a pod's claims ask for, whether they have got them or not.
// Of a list of alternatives the first counts, and a request for all of a node's devices counts as one.
func (inv *Inventory) Asked(pod *v1.Pod) map[string]int64 {
	if len(pod.Spec.ResourceClaims) == 0 {
		return nil
	}
	asked := map[string]int64{}
	for i := range pod.Spec.ResourceClaims {
		c := inv.claimOf(pod, &pod.Spec.ResourceClaims[i], &Demand{})
		if c == nil {
			continue
		}
		for _, r := range c.Spec.Devices.Requests {
			switch {
			case r.Exactly != nil && !ptr.Deref(r.Exactly.AdminAccess, false):
				asked[r.Exactly.DeviceClassName] += max(r.Exactly.Count, 1)
			case len(r.FirstAvailable) > 0:
				asked[r.FirstAvailable[0].DeviceClassName] += max(r.FirstAvailable[0].Count, 1)
			}
		}
	}
	return asked
}

// Published returns how many devices of each class each of some nodes can reach. A number may be Uncountable.
func (inv *Inventory) Published(ctx context.Context, nodes []*v1.Node) []map[string]int64 {
	published, classes := make([]map[string]int64, len(nodes)), inv.Classes()
	v := &View{ctx: ctx, inventory: inv, catalog: inv.Catalog()}
	if len(v.catalog.slices) == 0 {
		return published
	}
	for i, node := range nodes {
		n := newNode(node, v.catalog)
		published[i] = map[string]int64{}
		for class, selection := range classes {
			devices := v.selected(n, selection)
			if published[i][class] = int64(len(devices.ids)); devices.uncountable {
				published[i][class] = Uncountable
			}
		}
	}
	return published
}
