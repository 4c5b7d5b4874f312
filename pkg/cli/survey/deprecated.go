// Package survey reads a cluster, and finds its gangs.
// It is kept for programs that import it; the code is in internal/cli/snapshot.
package survey

import (
	"context"

	"k8s.io/client-go/rest"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/app"
	"muster.dev/muster/pkg/gang"
)

// Cluster is what the caller can see of a cluster.
//
// Deprecated: Use snapshot.Cluster.
type Cluster = snapshot.Cluster

// Census is some pods, sorted into gangs.
//
// Deprecated: Use snapshot.GangSet.
type Census = snapshot.GangSet

// Gang is a gang as the API shows it.
//
// Deprecated: Use snapshot.Gang.
type Gang = snapshot.Gang

// State is how far a gang has come.
//
// Deprecated: Use snapshot.State.
type State = snapshot.State

// The states of a gang.
//
// Deprecated: Use those of package snapshot.
const (
	Waiting     = snapshot.Waiting
	Reserving   = snapshot.Reserving
	Preempting  = snapshot.Preempting
	Partial     = snapshot.Partial
	Running     = snapshot.Running
	Terminating = snapshot.Terminating
	Finished    = snapshot.Finished
)

// Open reads the pods, and the objects that declare gangs.
//
// Deprecated: Use snapshot.Open.
func Open(ctx context.Context, config *rest.Config, rules app.Rules, options readonly.Options) (*Cluster, error) {
	return snapshot.Open(ctx, config, rules, options)
}

// ByRank orders gangs as the scheduler's queue does.
//
// Deprecated: Use snapshot.ByRank.
func ByRank(a, b *Gang) int { return snapshot.ByRank(a, b) }

// Mention returns a gang's name as the commands take it.
//
// Deprecated: Use snapshot.Mention.
func Mention(id gang.ID, namespace string) string { return snapshot.Mention(id, namespace) }
