package devices

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// This file is for tools that show or try out a cluster, and do not schedule on it.

// Classes returns the selection of each DeviceClass, by its name.
func (inv *Inventory) Classes() map[string]*Selection {
	classes := inv.DeviceClasses()
	selections := make(map[string]*Selection, len(classes))
	for _, class := range classes {
		selections[class.Name] = newSelection(class, nil, nil, resourcev1.DeviceAllocationModeExactCount)
	}
	return selections
}

// ClassOf returns the name of the DeviceClass that backs an extended resource, or "".
func (inv *Inventory) ClassOf(resource v1.ResourceName) string {
	if class := inv.classFor(resource); class != nil {
		return class.Name
	}
	return ""
}

// AddCopy gives a node that does not exist devices like those of the named one, all of them free.
func (v *View) AddCopy(copied *v1.Node, like string) {
	var raw []*resourcev1.ResourceSlice
	added := map[*pool]bool{}
	for _, s := range v.catalog.local[like] {
		if added[s.pool] {
			continue
		}
		added[s.pool] = true
		for _, original := range s.pool.slices {
			slice := *original
			slice.Spec.NodeName, slice.Spec.Pool.Name = &copied.Name, slice.Spec.Pool.Name+"/"+copied.Name
			raw = append(raw, &slice)
		}
	}
	own := newCatalog(raw, &Catalog{})
	own.shared = v.catalog.shared
	v.mu.Lock()
	defer v.mu.Unlock()
	v.nodes[copied.Name] = newNode(copied, own)
}
