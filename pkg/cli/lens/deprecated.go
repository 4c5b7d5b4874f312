// Package lens shows informers as much of a cluster as a user may read.
// It is kept for programs that import it; the code is in internal/cli/readonly.
package lens

import (
	"muster.dev/muster/internal/cli/readonly"
)

// Lens wraps the transport of API clients, and refuses writes.
//
// Deprecated: Use readonly.View.
type Lens = readonly.View

// Options say what a Lens shows.
//
// Deprecated: Use readonly.Options.
type Options = readonly.Options

// Gap is a resource that could not be read in full.
//
// Deprecated: Use readonly.Unreadable.
type Gap = readonly.Unreadable

// New returns a Lens, which calls fail if the API server is lost.
//
// Deprecated: Use readonly.New.
func New(options Options, fail func(error)) *Lens { return readonly.New(options, fail) }
