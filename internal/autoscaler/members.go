package autoscaler

import (
	"maps"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Protection returns the annotations that keep an autoscaler from evicting a member of a gang's minimum, but for
// those that the member has. A gang that serves, and does not say that it is only of use whole, gets none.
func Protection(member *v1.Pod, declaration gang.Declaration) map[string]string {
	if member.Spec.RestartPolicy == v1.RestartPolicyAlways && !declaration.DeclaredInseparable {
		return nil
	}
	annotations := map[string]string{doNotDisrupt: "true", safeToEvict: "false"}
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		_, isSet := member.Annotations[key]
		return isSet
	})
	return annotations
}
