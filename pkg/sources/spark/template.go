package spark

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"muster.dev/muster/pkg/sources"
)

// Spark's defaults. Memory is in MiB.
const (
	defaultMemory           = 1024
	defaultMinOverhead      = 384
	jvmOverheadFactor       = 0.1
	nonJVMOverheadFactor    = 0.4
	defaultBlockManagerPort = 7079
)

// template returns what decides where a role's pods fit. Three parties build such a pod, each overriding the
// one before: the user with a pod template, Spark from its properties, and the operator's webhook.
func (a *application) template(name string, r *role, conf *properties) (*v1.PodTemplateSpec, error) {
	given, err := r.Template.Partial()
	if err != nil {
		return nil, err
	}
	added, err := r.containers()
	if err != nil {
		return nil, err
	}
	t, prefix := given.DeepCopy(), "spark.kubernetes."+name+"."
	t.Labels = labels.Merge(t.Labels, conf.under(prefix+"label."))
	t.Labels[roleLabel], t.Labels[appNameLabel] = name, a.Name
	t.Annotations = labels.Merge(t.Annotations, conf.under(prefix+"annotation."))

	spec := &t.Spec
	spec.RestartPolicy = v1.RestartPolicyNever
	spec.SchedulerName = cmp.Or(a.Spec.BatchScheduler, r.SchedulerName, conf.text(prefix+"scheduler.name"), conf.text("spark.kubernetes.scheduler.name"), spec.SchedulerName)
	spec.PriorityClassName = cmp.Or(r.PriorityClassName, spec.PriorityClassName)
	for _, selector := range []map[string]string{conf.under(nodeSelectorKey), conf.under(prefix + "node.selector."), r.NodeSelector} {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, selector)
	}
	spec.Affinity = cmp.Or(r.Affinity, spec.Affinity)
	spec.Tolerations = append(spec.Tolerations, r.Tolerations...)
	spec.HostNetwork = spec.HostNetwork || r.HostNetwork

	main := sparkContainer(spec, "spark-kubernetes-"+name)
	a.setResources(&main.Resources, name, r, conf)
	if spec.HostNetwork {
		main.Ports = append(main.Ports, hostPorts(name, r, conf)...)
	}
	spec.Containers = appendMissing(spec.Containers, added.Containers)
	spec.InitContainers = appendMissing(spec.InitContainers, added.InitContainers)
	return t, nil
}

// containers returns those that the webhook adds.
func (r *role) containers() (*v1.PodSpec, error) {
	orNull := func(list json.RawMessage) string { return cmp.Or(string(list), "null") }
	var wrapped sources.PodTemplate
	if err := wrapped.UnmarshalJSON(fmt.Appendf(nil, `{"spec": {"containers": %s, "initContainers": %s}}`, orNull(r.Sidecars), orNull(r.InitContainers))); err != nil {
		return nil, err
	}
	t, err := wrapped.Partial()
	if err != nil {
		return nil, err
	}
	return &t.Spec, nil
}

func appendMissing(containers, more []v1.Container) []v1.Container {
	names := map[string]bool{}
	for _, c := range containers {
		names[c.Name] = true
	}
	return append(containers, slices.DeleteFunc(more, func(c v1.Container) bool { return names[c.Name] })...)
}

// sparkContainer returns the container of that name, or else the first.
func sparkContainer(spec *v1.PodSpec, name string) *v1.Container {
	if len(spec.Containers) == 0 {
		spec.Containers = []v1.Container{{Name: name}}
	}
	return &spec.Containers[max(slices.IndexFunc(spec.Containers, func(c v1.Container) bool { return c.Name == name }), 0)]
}

func (a *application) setResources(resources *v1.ResourceRequirements, name string, r *role, conf *properties) {
	limits := v1.ResourceList{v1.ResourceMemory: *resource.NewQuantity(a.memory(name, conf)*mebibyte, resource.BinarySI)}
	prefix := "spark." + name + ".resource."
	for _, key := range slices.Sorted(maps.Keys(conf.under(prefix))) {
		if device, ok := strings.CutSuffix(key, ".amount"); ok {
			if amount, vendor := conf.number(prefix+key, 0), conf.text(prefix+device+".vendor"); amount > 0 && vendor != "" {
				limits[v1.ResourceName(vendor+"/"+device)] = *resource.NewQuantity(int64(amount), resource.DecimalSI)
			}
		}
	}
	if r.GPU.Name != "" && r.GPU.Quantity > 0 {
		limits[r.GPU.Name] = *resource.NewQuantity(min(r.GPU.Quantity, math.MaxInt32), resource.DecimalSI)
	}
	resources.Limits, resources.Requests = overlay(resources.Limits, limits), overlay(resources.Requests, limits)
	resources.Requests[v1.ResourceCPU] = conf.cores("spark.kubernetes."+name+".request.cores", conf.number("spark."+name+".cores", 1))
}

func overlay(below, above v1.ResourceList) v1.ResourceList {
	both := v1.ResourceList{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

// memory returns what Spark requests for a pod, in MiB: the heap, and all that lies outside it.
func (a *application) memory(name string, conf *properties) int64 {
	// Spark goes by the file's name, and is never told the application's type.
	isPython := strings.HasSuffix(a.Spec.MainFile, ".py")
	factor := jvmOverheadFactor
	if isPython || strings.HasSuffix(strings.ToLower(a.Spec.MainFile), ".r") {
		factor = nonJVMOverheadFactor
	}
	prefix := "spark." + name + "."
	factor = conf.factor(prefix+"memoryOverheadFactor", conf.factor(factorKey, factor))

	heap := conf.mebibytes(prefix+"memory", mebibyte, defaultMemory)
	least := conf.mebibytes(prefix+"minMemoryOverhead", mebibyte, defaultMinOverhead)
	total := heap + conf.mebibytes(prefix+"memoryOverhead", mebibyte, max(int64(factor*float64(heap)), least))
	if name == executorRole && isPython {
		total += conf.mebibytes("spark.executor.pyspark.memory", mebibyte, 0)
	}
	if name == executorRole && conf.isOn("spark.memory.offHeap.enabled") {
		total += conf.mebibytes("spark.memory.offHeap.size", 1, 0)
	}
	return total
}

// hostPorts returns the ports that keep pods on the host's network from sharing a node.
func hostPorts(name string, r *role, conf *properties) []v1.ContainerPort {
	blockManager := conf.number("spark.blockManager.port", defaultBlockManagerPort)
	if name == driverRole {
		blockManager = conf.number("spark.driver.blockManager.port", blockManager)
	}
	ports := slices.Clone(r.Ports)
	if blockManager != 0 { // Zero stands for any free port.
		ports = append(ports, v1.ContainerPort{ContainerPort: int32(blockManager), Protocol: v1.ProtocolTCP})
	}
	for i := range ports {
		ports[i].HostPort = ports[i].ContainerPort
	}
	return ports
}
