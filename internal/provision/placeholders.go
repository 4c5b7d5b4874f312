package provision

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
)

const (
	// LabelPlaceholder marks the pods that Muster creates. Its value is the same for those of one gang and shape.
	LabelPlaceholder = "muster.dev/placeholder"
	// MaxPlaceholders bounds how many exist at a time.
	MaxPlaceholders = 4096

	// No scheduler has this name, and no registry this image, so a placeholder can neither be placed nor run.
	schedulerName = "muster-placeholder"
	image         = "placeholder.invalid/never-pulled"

	// expendableBelow is the priority below which Cluster Autoscaler, by default, adds no node for a pod.
	expendableBelow = -10
)

// Ask is what a gang asks of the autoscaler through placeholders. Its zero value asks for nothing.
type Ask struct {
	Demand *Demand
	// Domain is the value that the nodes must have for the Demand's label. While it is empty, the autoscaler picks one for a first node, outside those Tried.
	Domain string
	Tried  []string
}

// Size returns the number of its placeholders.
func (a Ask) Size() int {
	switch {
	case a.Demand == nil:
		return 0
	case a.picksDomain():
		return 1
	}
	return len(a.Demand.Members)
}

func (a Ask) picksDomain() bool { return a.Demand.Label != "" && a.Domain == "" }

// Equal reports whether two asks have the same placeholders.
func (a Ask) Equal(b Ask) bool {
	if a.Demand == nil || b.Demand == nil {
		return a.Demand == b.Demand
	}
	return a.Domain == b.Domain && slices.Equal(a.Tried, b.Tried) && a.Demand.Label == b.Demand.Label && slices.Equal(a.Demand.shapes, b.Demand.shapes)
}

// Placeholders returns the pods to create, without a namespace. The same gang and ask always give the same names.
//
// Members that have room already are among them. An autoscaler counts that room as free, and would otherwise ask for too little.
func (a Ask) Placeholders(id gang.ID) (pods []*v1.Pod) {
	if a.Demand == nil {
		return nil
	}
	counts := map[string]int{}
	for i, member := range a.Demand.Members {
		if a.picksDomain() && (len(pods) > 0 || !a.Demand.isScarce(member)) {
			continue
		}
		set := digest(id.Ref, id.Part, a.Demand.shapes[i], a.Demand.Label, a.Domain, a.Tried)
		pod := &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("placeholder-", set, "-", counts[set]), Labels: map[string]string{LabelPlaceholder: set}},
			Spec:       placeholderSpec(member, set),
		}
		a.confine(&pod.Spec)
		pods, counts[set] = append(pods, pod), counts[set]+1
	}
	return pods
}

func (a Ask) confine(spec *v1.PodSpec) {
	switch label := a.Demand.Label; {
	case label == "" || spec.NodeSelector[label] != "":
	case a.Domain != "":
		spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{label: a.Domain})
	case len(a.Tried) > 0:
		required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		if required == nil {
			required = &v1.NodeSelector{NodeSelectorTerms: make([]v1.NodeSelectorTerm, 1)}
			spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
		}
		for i := range required.NodeSelectorTerms {
			term := &required.NodeSelectorTerms[i]
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: label, Operator: v1.NodeSelectorOpNotIn, Values: a.Tried})
		}
	}
}

// placeholderSpec copies only what decides which node a member needs. It passes the restricted level of Pod Security.
func placeholderSpec(member *v1.Pod, set string) v1.PodSpec {
	requests := requestsOf(member)
	limits := maps.Clone(requests)
	maps.DeleteFunc(limits, func(name v1.ResourceName, _ resource.Quantity) bool { return v1helper.IsOvercommitAllowed(name) })
	spec := v1.PodSpec{
		SchedulerName: schedulerName, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		NodeSelector: member.Spec.NodeSelector, Tolerations: member.Spec.Tolerations, Affinity: &v1.Affinity{NodeAffinity: &v1.NodeAffinity{}},
		SecurityContext: &v1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
		Containers: []v1.Container{{
			Name: "placeholder", Image: image, ImagePullPolicy: v1.PullNever, Resources: v1.ResourceRequirements{Requests: requests, Limits: limits},
			SecurityContext: &v1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}}},
		}},
	}
	if affinity := member.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		spec.Affinity.NodeAffinity = affinity.NodeAffinity.DeepCopy()
	}
	if isOnePerNode(member) {
		spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{LabelPlaceholder: set}},
		}}}
	}
	return spec
}

func requestsOf(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// shapeOf is the same for members whose placeholders are.
func shapeOf(pod *v1.Pod) string {
	var nodeAffinity *v1.NodeAffinity
	if pod.Spec.Affinity != nil {
		nodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	return digest(gang.DescribeResources(requestsOf(pod)), pod.Spec.NodeSelector, pod.Spec.Tolerations, nodeAffinity, isOnePerNode(pod))
}

func digest(values ...any) string {
	data, _ := json.Marshal(values) // They are API types and strings.
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// isOnePerNode reports whether pods like this one cannot share a node, for a host port or an anti-affinity.
func isOnePerNode(pod *v1.Pod) bool {
	hasHostPort := func(c v1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port v1.ContainerPort) bool { return port.HostPort != 0 })
	}
	return slices.ContainsFunc(pod.Spec.Containers, hasHostPort) || slices.ContainsFunc(antiAffinityOf(pod), func(t v1.PodAffinityTerm) bool { return avoidsItsLike(pod, t) })
}

func antiAffinityOf(pod *v1.Pod) []v1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func avoidsItsLike(pod *v1.Pod, term v1.PodAffinityTerm) bool {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return err == nil && term.TopologyKey == v1.LabelHostname && selector.Matches(labels.Set(pod.Labels))
}

// obstacleOf says what a member has that no pod in another namespace can stand for, or returns "".
func obstacleOf(pod *v1.Pod, hasLocalVolume bool) string {
	affinity := ptr.Deref(pod.Spec.Affinity, v1.Affinity{})
	switch {
	case len(pod.Spec.ResourceClaims) > 0:
		return "a ResourceClaim"
	case hasLocalVolume:
		return "a volume that is not bound yet, or that only some nodes can reach"
	case affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0,
		slices.ContainsFunc(antiAffinityOf(pod), func(t v1.PodAffinityTerm) bool { return !avoidsItsLike(pod, t) }):
		return "a required affinity or anti-affinity to other pods"
	case slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule }):
		return "a topology spread constraint"
	case pod.Spec.NodeSelector[v1.LabelHostname] != "":
		return "a selector for one node"
	case corev1helpers.PodPriority(pod) < expendableBelow:
		return fmt.Sprint("a priority below ", expendableBelow)
	}
	return ""
}
