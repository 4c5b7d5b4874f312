package sources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"muster.dev/muster/pkg/gang"
)

// Ungrouped describes the owner of a pod that has no gang, and has not opted out of one.
type Ungrouped struct {
	// Owner is the pod's first owner of a kind that no source reads, if Unknown, and else its outermost one.
	Owner   gang.Ref
	Unknown bool
	// Forbidden, unless zero, is the resource of the pod's controller, which a source would read if it were allowed to.
	Forbidden schema.GroupResource

	pod *v1.Pod
	// headcount is that of the pod's controller.
	headcount gang.Replicas
}

// Ungrouped returns false for a pod that is in a gang, has no owner, or is meant to be placed by itself.
func (c *Chain) Ungrouped(pod *v1.Pod) (Ungrouped, bool) {
	q := &Query{Pod: pod, Controller: ControllerOf(pod), Ours: c.ours(pod)}
	if q.Controller.UID == "" || pod.Spec.SchedulingGroup != nil || c.ask(q).member {
		return Ungrouped{}, false
	}
	if minimum, _ := q.MinCount(); minimum == 1 { // A bad value has made the pod a member.
		return Ungrouped{}, false
	}
	u := Ungrouped{Owner: q.Controller, Unknown: true, pod: pod}
	for owner := range q.Owners() {
		if u.Owner, u.Unknown = ControllerOf(owner.Object), true; u.Owner.UID == "" {
			u.Owner, u.Unknown = owner.Ref, false
		}
	}
	if q.Owner != nil {
		u.headcount = q.Owner.Headcount
	} else {
		// A source that has looked for the controller and has not described it may not read its kind.
		probe := &Query{Pod: pod, Controller: q.Controller}
		if owner, err := c.findOwner(probe, q.Controller); owner == nil && err == nil && len(probe.dependencies) > 0 {
			u.Forbidden = probe.dependencies[0].Resource
		}
	}
	return u, true
}

// Cause returns a clause on why the pods are no gang, and on how they would become one. It is empty if there is only one pod.
func (u Ungrouped) Cause() string {
	switch {
	case u.headcount.Staged != "":
		return u.headcount.Staged
	case u.Unknown:
		return fmt.Sprintf("Muster cannot read the kind %.63s; if its pods must start together, label them %s", u.Owner.Kind, u.labels(nil, 0))
	case u.headcount.Full > 1:
		return fmt.Sprintf("nothing says that its pods must start together; if they must, label the %s %s=all", u.Owner.Kind, gang.KeyMinCount)
	}
	return ""
}

// foreignKeys are the labels and annotations with which other schedulers are asked for a gang. Those with a minimum come first.
var foreignKeys = []string{
	"scheduling.volcano.sh/group-min-member",
	"pod-group.scheduling.sigs.k8s.io/min-available",
	"gang.scheduling.koordinator.sh/min-available",
	"yunikorn.apache.org/task-groups",
	"yunikorn.apache.org/task-group-name",
}

// policyFields are where in their spec the owners of pods ask for a gang, and minimumFields where inside that they give its size.
var (
	policyFields  = []string{"runPolicy.schedulingPolicy", "schedulingPolicy", "scheduling.schedulingPolicy", "podGroupPolicy", "minAvailable"}
	minimumFields = []string{"minAvailable", "minMember", "minCount", "gang.minCount"}
)

// request is a sign that a gang was wanted.
type request struct {
	// what names the key or the field.
	what string
	// minimum is zero if it gives none.
	minimum int
}

// Advice says how the pods would become a gang, or returns "" if nothing shows that they were meant
// to be one. The owner is nil if it has not been read.
func (u Ungrouped) Advice(owner *unstructured.Unstructured) string {
	var keys map[string]string
	var onOwner []request
	size := 0
	if owner != nil {
		keys = normalizedKeys(owner)
		onOwner = slices.Concat(musterRequests(keys), policyRequests(owner), foreignRequests(owner))
		size = countReplicas(owner)
	}
	onPod, minimum := foreignRequests(u.pod), 0
	for _, r := range slices.Concat(onOwner, onPod) {
		minimum = cmp.Or(minimum, r.minimum)
	}
	if minimum = cmp.Or(minimum, size); minimum == 1 {
		return ""
	}

	var cause string
	remedy := "To start them together,"
	switch {
	case !u.Forbidden.Empty():
		cause = "Muster may not read " + u.Forbidden.String()
		remedy += " let Muster list and watch that resource, or"
	case len(onOwner) > 0:
		cause = fmt.Sprintf("Muster does not know this kind, so its %s has no effect", onOwner[0].what)
	case len(onPod) > 0:
		cause = fmt.Sprintf("their %s has no effect on Muster", onPod[0].what)
	default:
		return ""
	}
	return fmt.Sprintf("The pods of %.63s %.253q are placed one by one: %s. %s put these labels in its pod templates: %s. Leave out pods that are created only once others run.",
		u.Owner.Kind, u.Owner.Name, cause, remedy, u.labels(keys, minimum))
}

// labels returns the labels of a gang, with those of the owner's keys that would apply to it.
func (u Ungrouped) labels(keys map[string]string, minimum int) string {
	name := keys[gang.KeyGang]
	if !isLabelValue(name) {
		name = u.Owner.Name
	}
	if !isLabelValue(name) {
		name = fmt.Sprintf("%.63s", u.Owner.UID)
	}
	count := "<the number of pods>"
	if minimum > 0 {
		count = strconv.Itoa(minimum)
	}
	labels := []string{gang.KeyGang + "=" + name, gang.KeyMinCount + "=" + count}
	var annotations string
	for _, key := range []string{gang.KeyRequiredTopology, gang.KeyPreferredTopology, gang.KeyTopologyWait, gang.KeySegmentSize, gang.KeySegmentTopology, gang.KeyDisruption, gang.KeyExpectedRuntime} {
		switch value := keys[key]; {
		case isLabelValue(value):
			labels = append(labels, key+"="+value)
		case len(validation.IsQualifiedName(value)) == 0: // A node label's key may have a slash, which a label's value may not.
			annotations += ", and the annotation " + key + "=" + value
		}
	}
	return strings.Join(labels, " ") + annotations
}

func isLabelValue(value string) bool {
	return value != "" && len(validation.IsValidLabelValue(value)) == 0
}

func normalizedKeys(object metav1.Object) map[string]string {
	keys := map[string]string{}
	for key, value := range musterKeys(object) {
		keys[strings.ToLower(key)] = strings.TrimSpace(value)
	}
	return keys
}

func musterRequests(keys map[string]string) (requests []request) {
	if value, set := keys[gang.KeyMinCount]; set {
		requests = append(requests, request{gang.KeyMinCount, countOf(value)})
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		requests = append(requests, request{what: key})
	}
	return requests
}

func foreignRequests(object metav1.Object) (requests []request) {
	for _, key := range foreignKeys {
		if value := cmp.Or(object.GetLabels()[key], object.GetAnnotations()[key]); value != "" {
			requests = append(requests, request{key, countOf(value)})
		}
	}
	return requests
}

func policyRequests(owner *unstructured.Unstructured) (requests []request) {
	for _, path := range policyFields {
		policy := fieldAt(owner.Object, "spec."+path)
		r := request{"spec." + path, countOf(policy)}
		if fields, isObject := policy.(map[string]any); isObject {
			// The basic policy asks for no gang.
			if _, basic := fields["basic"]; basic || len(fields) == 0 {
				continue
			}
			for _, field := range minimumFields {
				r.minimum = cmp.Or(r.minimum, countOf(fieldAt(fields, field)))
			}
		}
		if policy != nil {
			requests = append(requests, r)
		}
	}
	return requests
}

func fieldAt(object map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...) // An error is a field of another type.
	return value
}

// countOf returns zero for what is not a number of pods.
func countOf(value any) int {
	var n int64
	switch value := value.(type) {
	case int64:
		n = value
	case string:
		n, _ = strconv.ParseInt(strings.TrimSpace(value), 10, 64) // An error gives zero, or a number out of range.
	}
	if n < 0 || n > gang.MaxMinimum {
		return 0
	}
	return int(n)
}

// countReplicas adds up the replicas that stand beside pod templates. It returns zero if a template has none.
func countReplicas(owner *unstructured.Unstructured) int {
	sum, complete := sumReplicasIn(owner.Object["spec"], 0)
	if !complete {
		return 0
	}
	return countOf(sum)
}

func sumReplicasIn(value any, depth int) (sum int64, complete bool) {
	const maxDepth = 4
	var children []any
	switch value := value.(type) {
	case []any:
		children = value
	case map[string]any:
		if _, hasTemplate := value["template"]; hasTemplate {
			replicas, given := value["replicas"].(int64)
			return int64(countOf(replicas)), given && fieldAt(value, "template.spec.containers") != nil
		}
		children = slices.Collect(maps.Values(value))
	}
	for i := 0; depth < maxDepth && i < len(children); i++ {
		n, complete := sumReplicasIn(children[i], depth+1)
		if !complete {
			return 0, false
		}
		sum += n
	}
	return sum, true
}
