// Package labelled reads gangs from muster.dev/gang and muster.dev/min-count.
package labelled

import (
	"context"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

type source struct{}

// New is a sources.Factory.
func New(context.Context, sources.Env) (sources.Source, error) { return source{}, nil }

func (source) HasSynced() bool { return true }

func (source) Declare(q *sources.Query) sources.Answer {
	name, err := q.Value(gang.KeyGang)
	if err != nil {
		return sources.Stopped(q.Self(), sources.Invalid(err))
	}
	if name == "" {
		return sources.Pass()
	}
	id := gang.ID{Ref: gang.Ref{Namespace: q.Pod.Namespace, Name: name}}
	minimum, err := q.MinCount()
	if err != nil {
		return sources.Stopped(id, sources.Invalid(err))
	}
	return sources.Member(gang.Declaration{Gang: id, Min: minimum})
}
