package kubeflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// A role is a replica type in lower case, as pods have it.
const launcherType, launcher, worker = "Launcher", "launcher", "worker"

// job has the fields of all kinds.
type job struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              jobSpec `json:"spec"`
	Status            struct {
		Conditions []condition              `json:"conditions"`
		Replicas   map[string]replicaStatus `json:"replicaStatuses"`
	} `json:"status"`

	launcherOnce sync.Once
	launcherPod  *v1.PodTemplateSpec
}

type jobSpec struct {
	MPIReplicas     map[string]replicas `json:"mpiReplicaSpecs"`
	PyTorchReplicas map[string]replicas `json:"pytorchReplicaSpecs"`
	TFReplicas      map[string]replicas `json:"tfReplicaSpecs"`
	JAXReplicas     map[string]replicas `json:"jaxReplicaSpecs"`
	XGBoostReplicas map[string]replicas `json:"xgbReplicaSpecs"`
	PaddleReplicas  map[string]replicas `json:"paddleReplicaSpecs"`
	RunPolicy       struct {
		Suspend          bool   `json:"suspend"`
		BackoffLimit     *int32 `json:"backoffLimit"`
		SchedulingPolicy struct {
			MinAvailable int32 `json:"minAvailable"`
		} `json:"schedulingPolicy"`
	} `json:"runPolicy"`
	LauncherCreationPolicy string `json:"launcherCreationPolicy"`
	RunLauncherAsWorker    bool   `json:"runLauncherAsWorker"`
	EnableDynamicWorker    bool   `json:"enableDynamicWorker"`
	ElasticPolicy          struct {
		MinReplicas *int32 `json:"minReplicas"`
	} `json:"elasticPolicy"`
}

type replicas struct {
	Replicas      *int32              `json:"replicas"`
	RestartPolicy string              `json:"restartPolicy"`
	Template      sources.PodTemplate `json:"template"`
}

type replicaStatus struct {
	Active    int32 `json:"active"`
	Succeeded int32 `json:"succeeded"`
	Failed    int32 `json:"failed"`
}

type condition struct {
	Type   string             `json:"type"`
	Status v1.ConditionStatus `json:"status"`
}

// kind is nil only for a job that Validate refuses.
func (j *job) kind() *kind {
	for _, k := range kinds {
		if k.GroupVersionKind == j.GroupVersionKind() {
			return k
		}
	}
	return nil
}

// Validate implements watch.Validator.
func (j *job) Validate() error {
	if j.kind() == nil {
		return fmt.Errorf("its apiVersion %.63q is not known", j.APIVersion)
	}
	return sources.CheckRoles(j.replicaTypes(), strings.ToLower)
}

func (j *job) specs() map[string]replicas { return j.kind().replicas(&j.Spec) }

func (j *job) replicaTypes() []string { return slices.Sorted(maps.Keys(j.specs())) }

func (j *job) roleOf(pod *v1.Pod) string { return strings.ToLower(pod.Labels[j.kind().roleLabel]) }

func (j *job) replicasOf(role string) replicas {
	for _, replicaType := range j.replicaTypes() {
		if strings.EqualFold(replicaType, role) {
			return j.specs()[replicaType]
		}
	}
	return replicas{}
}

// size is how many pods of a replica type the operator makes.
func (j *job) size(replicaType string) int32 {
	unstated := int32(1)
	if j.Kind == mpiJob.Kind && strings.EqualFold(replicaType, worker) {
		unstated = 0
	}
	return ptr.Deref(j.specs()[replicaType].Replicas, unstated)
}

// finished is how many pods of a role have succeeded. A job that is resumed makes them
// all again, and shows the old count until it has, along with the condition Suspended.
func (j *job) finished(role string) (count int) {
	if slices.Contains(j.Status.Conditions, condition{"Suspended", v1.ConditionTrue}) {
		return 0
	}
	for replicaType, status := range j.Status.Replicas {
		if strings.EqualFold(replicaType, role) {
			count = max(count, int(status.Succeeded))
		}
	}
	return count
}

// launcherComesLater holds only under mpi-operator. The other operator's launcher waits in an init container.
func (j *job) launcherComesLater() bool {
	return j.kind() == mpiJob && j.Spec.LauncherCreationPolicy == "WaitForWorkersReady"
}

func (j *job) later() string {
	if !j.launcherComesLater() {
		return ""
	}
	return "under WaitForWorkersReady the launcher is made only once the workers are ready"
}

// roles leaves out a launcher that comes later.
func (j *job) roles() []sources.Role {
	var roles []sources.Role
	for _, replicaType := range j.replicaTypes() {
		size := max(j.size(replicaType), 0)
		role := sources.Role{Name: strings.ToLower(replicaType), Min: int(size), Size: int(size), Finished: j.finished(replicaType)}
		if role.Name == worker {
			role.Min = int(min(max(ptr.Deref(j.kind().leastWorkers(j), size), 0), size))
		}
		if role.Name != launcher || !j.launcherComesLater() {
			roles = append(roles, role)
		}
	}
	return roles
}

// Describe implements sources.CustomObject.
func (j *job) Describe() sources.Owner {
	size := 0
	for _, role := range j.roles() {
		if role.Name != launcher || j.kind() != mpiJob { // mpi-operator's launcher is the pod of a Job.
			size += role.Size
		}
	}
	return sources.Owner{Headcount: gang.Replicas{Full: size, Now: size, Staged: j.later()}, Suspended: j.Spec.RunPolicy.Suspend}
}
