package spark

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Makers tells what the operator makes.
var Makers = sources.Makers{kind.GroupKind(): func(u *unstructured.Unstructured) (sources.Children, error) {
	setDefaultInstances(u)
	return sources.MakerOf((*application).children)(u)
}}

// setDefaultInstances does what the operator's webhook does to a new application. The webhook does not notice dynamic allocation in sparkConf.
func setDefaultInstances(u *unstructured.Unstructured) {
	field := func(path ...string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, append([]string{"spec"}, path...)...)
		return value
	}
	if field() != nil && field("executor", "instances") == nil && field("sparkConf", instancesKey) == nil && field("dynamicAllocation", "enabled") != true {
		_ = unstructured.SetNestedField(u.Object, int64(1), "spec", "executor", "instances") // Reading the object reports a spec of another form.
	}
}

// children leaves out a PodGroup that the operator may make, since the application takes the place of its total.
func (a *application) children() (children sources.Children, _ error) {
	switch {
	case a.podsErr != nil:
		return children, a.podsErr
	case a.Spec.Mode != "" && a.Spec.Mode != "cluster":
		return children, fmt.Errorf("in mode %.63q, %w", a.Spec.Mode, sources.ErrUnknownPods)
	case !a.pods.direct:
		return children, fmt.Errorf("under %s, %w", allocatorKey, sources.ErrUnknownPods)
	}
	children.Pods = []sources.PodSet{{Count: 1, Template: sources.TemplateOf(a.pods.driver), Adjust: func(_ int, pod *v1.Pod) { pod.Name = a.Name + "-driver" }}}
	if a.pods.initial > 0 {
		children.Later = []string{"its " + gang.Quantify(a.pods.initial, "executor")}
	}
	return children, nil
}
