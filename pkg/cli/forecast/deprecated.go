// Package forecast asks the scheduler's own code what it would do.
// It is kept for programs that import it; the code is in internal/cli/dryrun.
package forecast

import (
	"context"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
)

// ErrUnseen means that the caller may not read the nodes, or all that runs on them.
//
// Deprecated: Use dryrun.ErrForbidden.
var ErrUnseen = dryrun.ErrForbidden

// Forecast tries plans on its own copy of a cluster.
//
// Deprecated: Use dryrun.Scheduler.
type Forecast = dryrun.Scheduler

// Prospect is what the scheduler would find for a gang now.
//
// Deprecated: Use dryrun.Result.
type Prospect = dryrun.Result

// Admission is how a gang would start.
//
// Deprecated: Use dryrun.Admission.
type Admission = dryrun.Admission

// Growth is the nodes that would let a gang start.
//
// Deprecated: Use dryrun.Growth.
type Growth = dryrun.Growth

// New reads the nodes, and all else that the scheduler's plugins need.
//
// Deprecated: Use dryrun.New.
func New(ctx context.Context, cluster *snapshot.Cluster, census *snapshot.GangSet) (*Forecast, error) {
	return dryrun.New(ctx, cluster, census)
}
