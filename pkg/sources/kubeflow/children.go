package kubeflow

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"muster.dev/muster/pkg/sources"
)

// Makers tells what the operators make.
var Makers = func() sources.Makers {
	makers := sources.Makers{}
	for _, k := range kinds {
		makers[k.GroupKind()] = sources.MakerOf((*job).children)
	}
	return makers
}()

func (j *job) children() (children sources.Children, _ error) {
	for _, replicaType := range j.replicaTypes() {
		role := strings.ToLower(replicaType)
		if role == launcher && j.launcherComesLater() && j.Describe().Headcount.Full > 0 {
			children.Later = append(children.Later, "its launcher")
			continue
		}
		children.Pods = append(children.Pods, sources.PodSet{
			Prefix: j.Name + "-" + role, Count: int(j.size(replicaType)), Template: j.specs()[replicaType].Template,
			Adjust: func(index int, pod *v1.Pod) {
				pod.Labels = labels.Merge(pod.Labels, j.podLabels(role))
				if role != launcher {
					if j.Spec.RunLauncherAsWorker {
						index++
					}
					pod.Labels[replicaIndexLabel] = strconv.Itoa(index)
				} else if j.kind() == mpiJobV1 {
					pod.Spec.InitContainers = append(pod.Spec.InitContainers, kubectlDelivery())
				}
			},
		})
	}
	return children, nil
}

// podLabels are those that the operator gives all pods of a role, which affinities often select by.
func (j *job) podLabels(role string) labels.Set {
	return labels.Set{j.kind().roleLabel: role, labelPrefix + "job-name": j.Name, labelPrefix + "operator-name": j.kind().operator}
}

// kubectlDelivery is the init container that training-operator adds to an MPI launcher. It often asks for more than the launcher does.
func kubectlDelivery() v1.Container {
	return v1.Container{Name: "kubectl-delivery", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{
		v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("512Mi"), v1.ResourceEphemeralStorage: resource.MustParse("5Gi"),
	}}}
}

// launcherTemplate returns the launcher as the operator will make it, or nil if it cannot. All workers share one copy.
func (j *job) launcherTemplate() *v1.PodTemplateSpec {
	j.launcherOnce.Do(func() {
		if j.launcherPod = j.replicasOf(launcher).Template.Usable().DeepCopy(); j.launcherPod != nil {
			j.launcherPod.Labels = labels.Merge(j.launcherPod.Labels, j.podLabels(launcher))
		}
	})
	return j.launcherPod
}
