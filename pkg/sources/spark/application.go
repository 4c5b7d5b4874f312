package spark

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/sources"
)

const (
	instancesKey    = "spark.executor.instances"
	dynamicKey      = "spark.dynamicAllocation.enabled"
	initialKey      = "spark.dynamicAllocation.initialExecutors"
	minExecutorsKey = "spark.dynamicAllocation.minExecutors"
	maxPendingKey   = "spark.kubernetes.allocation.maxPendingPods"
	allocatorKey    = "spark.kubernetes.allocation.pods.allocator"
	factorKey       = "spark.kubernetes.memoryOverheadFactor"
	nodeSelectorKey = "spark.kubernetes.node.selector."

	// defaultInstances is Spark's. The operator's webhook writes another into the object.
	defaultInstances = 2
)

type application struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend        bool              `json:"suspend"`
		Mode           string            `json:"mode"`
		MainFile       string            `json:"mainApplicationFile"`
		SparkConf      map[string]string `json:"sparkConf"`
		OverheadFactor string            `json:"memoryOverheadFactor"`
		NodeSelector   map[string]string `json:"nodeSelector"`
		BatchScheduler string            `json:"batchScheduler"`
		Driver         role              `json:"driver"`
		Executor       role              `json:"executor"`
		Dynamic        struct {
			Enabled bool   `json:"enabled"`
			Initial *int32 `json:"initialExecutors"`
			Min     *int32 `json:"minExecutors"`
		} `json:"dynamicAllocation"`
	} `json:"spec"`

	// pods is nil if Spark would refuse the spec. podsErr then says why.
	pods    *pods
	podsErr error
}

// role is the spec of the driver, or of the executors.
type role struct {
	Instances      *int32              `json:"instances"`
	Template       sources.PodTemplate `json:"template"`
	Cores          *int32              `json:"cores"`
	CoreRequest    string              `json:"coreRequest"`
	Memory         string              `json:"memory"`
	MemoryOverhead string              `json:"memoryOverhead"`
	GPU            struct {
		Name     v1.ResourceName `json:"name"`
		Quantity int64           `json:"quantity"`
	} `json:"gpu"`
	Labels            map[string]string  `json:"labels"`
	Annotations       map[string]string  `json:"annotations"`
	NodeSelector      map[string]string  `json:"nodeSelector"`
	Affinity          *v1.Affinity       `json:"affinity"`
	Tolerations       []v1.Toleration    `json:"tolerations"`
	SchedulerName     string             `json:"schedulerName"`
	PriorityClassName string             `json:"priorityClassName"`
	HostNetwork       bool               `json:"hostNetwork"`
	Ports             []v1.ContainerPort `json:"ports"`
	// Containers have quantities, which only sources.PodTemplate parses safely.
	Sidecars       json.RawMessage `json:"sidecars"`
	InitContainers json.RawMessage `json:"initContainers"`
}

// pods is what an application will run.
type pods struct {
	driver, executor *v1.PodTemplateSpec
	// initial is how many executors the driver asks for at first, and kept how many it asks for even with no work.
	initial, kept int
	// certain is how many of those it makes while none has a node, and certainKey the property that limits this.
	certain    int
	certainKey string
	// direct is set when the driver makes the executors itself, and not through a StatefulSet or a Deployment.
	direct bool
}

// Validate implements watch.Validator, so that the pods are worked out once for each revision. It refuses
// nothing: pods that exist in spite of a value that Muster cannot read are placed without it.
func (a *application) Validate() error {
	a.pods, a.podsErr = a.readPods()
	return nil
}

// Describe implements sources.CustomObject.
func (a *application) Describe() sources.Owner { return sources.Owner{Suspended: a.Spec.Suspend} }

func (a *application) readPods() (_ *pods, err error) {
	conf := a.properties()
	p := &pods{initial: conf.number(instancesKey, defaultInstances), certainKey: instancesKey}
	if p.kept = p.initial; conf.isOn(dynamicKey) {
		p.kept, p.certainKey = conf.number(minExecutorsKey, 0), minExecutorsKey
		p.initial = max(p.kept, conf.number(initialKey, 0), conf.number(instancesKey, 0))
	}
	p.certain = p.kept
	for _, key := range []string{maxPendingKey, maxPendingKey + "PerRp"} {
		if limit := conf.number(key, p.certain); limit < p.certain {
			p.certain, p.certainKey = limit, key
		}
	}
	p.direct = conf.text(allocatorKey) == "" || conf.text(allocatorKey) == "direct"
	if p.driver, err = a.template(driverRole, &a.Spec.Driver, conf); err != nil {
		return nil, err
	}
	if p.executor, err = a.template(executorRole, &a.Spec.Executor, conf); err != nil {
		return nil, err
	}
	if conf.err != nil {
		return nil, conf.err
	}
	return p, nil
}

// properties returns what the operator passes to spark-submit. It passes most fields after sparkConf, so they win.
func (a *application) properties() *properties {
	values := map[string]string{factorKey: a.Spec.OverheadFactor}
	maps.Copy(values, a.Spec.SparkConf)
	set := func(key, value string) {
		if value != "" {
			values[key] = value
		}
	}
	setNumber := func(key string, value *int32) {
		if value != nil {
			values[key] = strconv.Itoa(int(*value))
		}
	}
	setAll := func(prefix string, pairs map[string]string) {
		for key, value := range pairs {
			values[prefix+key] = value
		}
	}

	copied := maps.Clone(a.Labels)
	maps.DeleteFunc(copied, func(key, _ string) bool { return strings.HasPrefix(key, "kueue.x-k8s.io/") })
	for name, r := range map[string]*role{driverRole: &a.Spec.Driver, executorRole: &a.Spec.Executor} {
		setNumber("spark."+name+".cores", r.Cores)
		set("spark.kubernetes."+name+".request.cores", r.CoreRequest)
		set("spark."+name+".memory", r.Memory)
		set("spark."+name+".memoryOverhead", r.MemoryOverhead)
		setAll("spark.kubernetes."+name+".label.", copied)
		setAll("spark.kubernetes."+name+".label.", r.Labels)
		setAll("spark.kubernetes."+name+".annotation.", r.Annotations)
	}
	setNumber(instancesKey, a.Spec.Executor.Instances)
	setAll(nodeSelectorKey, a.Spec.NodeSelector)
	if dynamic := a.Spec.Dynamic; dynamic.Enabled {
		set(dynamicKey, "true")
		setNumber(initialKey, dynamic.Initial)
		setNumber(minExecutorsKey, dynamic.Min)
	}
	return &properties{values: values}
}
