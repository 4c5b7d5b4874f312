package podgroup

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/sources/watch"
)

const alphaVersion = "v1alpha2"

// Alpha reads the PodGroups and Workloads of Kubernetes 1.36. Of the fields that
// Muster reads, only disruptionMode has another form there.
var Alpha = watch.Older(alphaVersion, func(u *unstructured.Unstructured) {
	spec, _ := u.Object["spec"].(map[string]any)
	templates, _ := spec["podGroupTemplates"].([]any)
	for _, holder := range append([]any{spec}, templates...) {
		fields, _ := holder.(map[string]any)
		if fields["disruptionMode"] == "PodGroup" {
			fields["disruptionMode"] = map[string]any{"all": map[string]any{}}
		} else {
			delete(fields, "disruptionMode")
		}
	}
})
