// Package scheme teaches kube-scheduler's configuration schemes about
// MusterArgs, so that they are decoded as strictly as an in-tree plugin's.
package scheme

import (
	"errors"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulerscheme "k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"muster.dev/muster/pkg/apis/config"
	v1 "muster.dev/muster/pkg/apis/config/v1"
)

var (
	// Scheme is kube-scheduler's scheme, with MusterArgs.
	Scheme = schedulerscheme.Scheme
	// Codecs decodes that scheme strictly.
	Codecs = schedulerscheme.Codecs
)

func init() {
	utilruntime.Must(addToScheme(Scheme))
	utilruntime.Must(addToScheme(schedulerv1.GetPluginArgConversionScheme()))
}

func addToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(schedulerconfig.SchemeGroupVersion, &config.MusterArgs{})
	s.AddKnownTypes(schedulerv1.SchemeGroupVersion, &v1.MusterArgs{})
	s.AddTypeDefaultingFunc(&v1.MusterArgs{}, func(args any) { args.(*v1.MusterArgs).Default() })
	return errors.Join(
		s.AddConversionFunc(&v1.MusterArgs{}, &config.MusterArgs{}, func(in, out any, _ conversion.Scope) error {
			in.(*v1.MusterArgs).ConvertTo(out.(*config.MusterArgs))
			return nil
		}),
		s.AddConversionFunc(&config.MusterArgs{}, &v1.MusterArgs{}, func(in, out any, _ conversion.Scope) error {
			out.(*v1.MusterArgs).ConvertFrom(in.(*config.MusterArgs))
			return nil
		}),
	)
}
