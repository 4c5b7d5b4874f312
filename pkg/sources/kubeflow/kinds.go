package kubeflow

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/sources"
)

// These are sources.Factories.
var (
	NewTFJob      = keysOnly("TFJob", "tfjobs")
	NewJAXJob     = keysOnly("JAXJob", "jaxjobs")
	NewXGBoostJob = keysOnly("XGBoostJob", "xgboostjobs")
	NewPaddleJob  = keysOnly("PaddleJob", "paddlejobs")
)

// keysOnly applies Muster's keys on an object to its pods.
func keysOnly(kind, resource string) sources.Factory {
	return func(ctx context.Context, env sources.Env) (sources.Source, error) {
		s := sources.NewCustom[sources.MetadataOnly](ctx, env, schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: kind}, resource)
		s.Optional = true
		return s, nil
	}
}
