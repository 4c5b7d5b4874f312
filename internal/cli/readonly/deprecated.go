package readonly

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Gaps returns the resources that could not be read in full.
//
// Deprecated: Use Unreadable.
func (v *View) Gaps() map[schema.GroupResource]Unreadable { return v.Unreadable() }
