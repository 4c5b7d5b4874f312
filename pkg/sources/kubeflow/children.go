package kubeflow

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/sources"
)

// Makers tells what the operators make.
var Makers = sources.Makers{
	{Group: "kubeflow.org", Kind: "MPIJob"}:     sources.MakerOf((*job).children),
	{Group: "kubeflow.org", Kind: "PyTorchJob"}: sources.MakerOf((*job).children),
}

func (j *job) children() (children sources.Children, _ error) {
	specs, roleLabel := j.Spec.PyTorchReplicas, "training.kubeflow.org/replica-type"
	if j.Spec.MPIReplicas != nil {
		specs, roleLabel = j.Spec.MPIReplicas, "training.kubeflow.org/job-role"
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec, role := specs[name], strings.ToLower(name)
		children.Pods = append(children.Pods, sources.PodSet{
			Prefix: j.Name + "-" + role, Count: int(ptr.Deref(spec.Replicas, 1)), Template: spec.Template,
			Adjust: func(_ int, pod *v1.Pod) {
				pod.Labels[roleLabel], pod.Labels["training.kubeflow.org/job-name"] = role, j.Name
			},
		})
	}
	return children, nil
}
