// Package builtin lists the sources that Muster ships with.
package builtin

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/coscheduling"
	"muster.dev/muster/pkg/sources/deployment"
	"muster.dev/muster/pkg/sources/job"
	"muster.dev/muster/pkg/sources/jobset"
	"muster.dev/muster/pkg/sources/kubeflow"
	"muster.dev/muster/pkg/sources/kueue"
	"muster.dev/muster/pkg/sources/labelled"
	"muster.dev/muster/pkg/sources/leaderworkerset"
	"muster.dev/muster/pkg/sources/podgroup"
	"muster.dev/muster/pkg/sources/ray"
	"muster.dev/muster/pkg/sources/spark"
	"muster.dev/muster/pkg/sources/statefulset"
	"muster.dev/muster/pkg/sources/volcano"
	"muster.dev/muster/pkg/sources/workload"
)

// all is in order of precedence: what a pod names, and then each owner before the kinds that it makes.
var all = []struct {
	name    string
	factory sources.Factory
}{
	{"PodGroup", podgroup.New},
	{"Coscheduling", coscheduling.New},
	{"Volcano", volcano.New},
	{"Workload", workload.New},
	{"Labels", labelled.New},
	{"TrainJob", jobset.NewTrainJob},
	{"JobSet", jobset.New},
	{"LeaderWorkerSet", leaderworkerset.New},
	{"MPIJob", kubeflow.NewMPIJob},
	{"PyTorchJob", kubeflow.NewPyTorchJob},
	{"TFJob", kubeflow.NewTFJob},
	{"JAXJob", kubeflow.NewJAXJob},
	{"XGBoostJob", kubeflow.NewXGBoostJob},
	{"PaddleJob", kubeflow.NewPaddleJob},
	{"SparkApplication", spark.New},
	{"RayService", ray.NewService},
	{"RayJob", ray.NewJob},
	{"RayCluster", ray.NewCluster},
	{"StatefulSet", statefulset.New},
	{"Deployment", deployment.New},
	{"Kueue", kueue.New},
	{"Job", job.New},
}

// intermediateOwners are the kinds through which others own their pods, so they are read even if disabled.
var intermediateOwners = []string{"StatefulSet", "Job"}

// Sources returns the sources but the disabled ones, in their order of precedence.
func Sources(disabled ...string) ([]sources.Factory, error) {
	var factories []sources.Factory
	var names []string
	unknown := slices.Clone(disabled)
	for _, source := range all {
		names = append(names, source.name)
		before := len(unknown)
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), source.name) })
		if len(unknown) == before {
			factories = append(factories, source.factory)
		} else if slices.Contains(intermediateOwners, source.name) {
			factories = append(factories, sources.OwnersOnly(source.factory))
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%q is not a source; the sources are %s", unknown[0], strings.Join(names, ", "))
	}
	return factories, nil
}

// MakerOf returns what tells the children of a kind's objects, or nil if no source knows the kind.
func MakerOf(kind schema.GroupKind) sources.Maker {
	for _, makers := range []sources.Makers{jobset.Makers, leaderworkerset.Makers, kubeflow.Makers, ray.Makers, spark.Makers} {
		if maker := makers[kind]; maker != nil {
			return maker
		}
	}
	return nil
}
