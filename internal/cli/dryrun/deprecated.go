package dryrun

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/holds"
)

// Rivals returns the pods and the holds on the nodes that a gang could use.
//
// Deprecated: Use Competitors.
func (s *Scheduler) Rivals(ctx context.Context, g *snapshot.Gang) (pods []*v1.Pod, held []holds.Hold, err error) {
	return s.Competitors(ctx, g)
}
