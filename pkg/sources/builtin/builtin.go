// Package builtin lists the sources that Muster ships with.
package builtin

import (
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/coscheduling"
	"muster.dev/muster/pkg/sources/job"
	"muster.dev/muster/pkg/sources/labelled"
	"muster.dev/muster/pkg/sources/podgroup"
	"muster.dev/muster/pkg/sources/workload"
)

// Sources returns the sources in their order of precedence.
func Sources() []sources.Factory {
	return []sources.Factory{
		podgroup.New,
		coscheduling.New,
		workload.New,
		labelled.New,
		job.New,
	}
}
