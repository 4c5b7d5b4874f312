package sources

import "muster.dev/muster/pkg/gang"

// Carrier is a custom resource of which only the labels and annotations are read.
//
// Deprecated: Use MetadataOnly.
type Carrier = MetadataOnly

// Lacking stops a gang with the error of a lookup.
//
// Deprecated: Use LookupFailed.
func Lacking(id gang.ID, reason gang.Reason, err error) Answer { return LookupFailed(id, reason, err) }
