package gang

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// OptOutAdvice is for a gang that can never start whole. It returns a clause on how to have its pods placed one by
// one, or "" if they use devices, or anything else shows that they may need each other: half of a training job would only hold its devices idle.
func (d Declaration) OptOutAdvice(member *v1.Pod) string {
	hasStructure := len(d.Roles) > 0 || len(d.Expected) > 0 || d.Set != "" || d.Topology != (Topology{}) || d.Segments != (Segments{})
	if !d.Inferred || d.Inseparable || hasStructure || asksForDevices(member) {
		return ""
	}
	target := "the " + d.Gang.Kind
	if d.KeysOnPods {
		target = "them"
	}
	return fmt.Sprintf("if its pods can work without each other, label %s %s=1", target, KeyMinCount)
}

func asksForDevices(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool {
		for name := range c.Resources.Requests {
			if strings.Contains(string(name), "/") {
				return true
			}
		}
		return false
	})
}
