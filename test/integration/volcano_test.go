package integration

import (
	"fmt"
	"testing"
)

func TestVolcanosAnnotationMakesAGangOfItsOwner(t *testing.T) {
	const key = "scheduling.volcano.sh/group-min-member"
	f := startFixture(t, operators)
	f.nodes(1, "gpu=2")
	f.plugin().says("fit -f "+examplePath("operators/volcano-min-member"), 2, "deployment/serve would wait", "2 of 3 pods fit")
	f.example("volcano-min-member")
	f.event("Deployment/serve", "Unschedulable", "2 of 3 pods fit")
	f.kubectl("annotate", "--overwrite", "deployment", "serve", key+"=three")
	f.event("Deployment/serve", "InvalidValue", key+` is "three"`)
	f.fieldIsSet(0, "pods", ".spec.nodeName")

	// Volcano's controller makes a group for the ReplicaSet, with a minimum of 1 for that value, and names it on the pods.
	group := "podgroup-" + f.kubectl("get", "replicasets", "--output=jsonpath={.items[0].metadata.uid}")
	f.apply(`{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: 1}}`, group)
	f.kubectl("annotate", "pods", "--all", fmt.Sprint("scheduling.k8s.io/group-name=", group))
	f.kubectl("annotate", "--overwrite", "deployment", "serve", key+"=4")
	f.event("Deployment/serve", "Unschedulable", "2 of 4 pods fit")
	f.nodes(1, "gpu=2")
	f.event("Deployment/serve", "GangStarted", "4 pods")
}
