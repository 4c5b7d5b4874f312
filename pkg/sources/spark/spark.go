// Package spark reads spark-operator's SparkApplications.
package spark

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/sources"
)

var kind = schema.GroupVersionKind{Group: "sparkoperator.k8s.io", Version: "v1beta2", Kind: "SparkApplication"}

// Makers tells what the operator makes.
var Makers = sources.Makers{kind.GroupKind(): sources.UnknownChildren}

// New is a sources.Factory. Muster's keys on an application apply to its driver.
func New(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := sources.NewCustom[sources.MetadataOnly](ctx, env, kind, "sparkapplications")
	s.Optional = true
	return s, nil
}
