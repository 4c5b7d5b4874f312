package builtin

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"muster.dev/muster/pkg/gang"
)

func TestVolcanosMinMemberAnnotation(t *testing.T) {
	annotated := func(key, value string) edit {
		return func(o object) { o.SetAnnotations(map[string]string{key: value}) }
	}
	minMember := func(value string) edit { return annotated("scheduling.volcano.sh/group-min-member", value) }
	custom := func(apiVersion, kind, name string, spec map[string]any) object {
		return build(&unstructured.Unstructured{Object: map[string]any{"spec": spec}}, apiVersion, kind, name, nil)
	}
	generated := func(minimum int64) object {
		return custom("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroup-train", map[string]any{"minMember": minimum})
	}
	inGenerated := annotated("scheduling.k8s.io/group-name", "podgroup-train")
	job := func(value string, edits ...edit) objects {
		return objects{trainJob(4, 8, append(edits, minMember(value))...)}
	}
	ordered := build(&appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}, "apps/v1", "StatefulSet", "store", []edit{minMember("2")})
	deployment := build(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(3))}}, "apps/v1", "Deployment", "serve", []edit{minMember("2")})
	replicaSet := build(&appsv1.ReplicaSet{}, "apps/v1", "ReplicaSet", "serve-1", []edit{ownedBy(deployment), minMember("3")})
	mpi := custom("kubeflow.org/v2beta1", "MPIJob", "mpi", map[string]any{})

	runCases(t, map[string]testCase{
		"on a Job, with spaces":           {given: job(" 3 "), pod: pod(ofTrain), gang: trainID, min: 3},
		"a Deployment's wins over a copy": {given: objects{deployment, replicaSet}, pod: pod(ownedBy(replicaSet)), gang: idOf(deployment), min: 2},
		"0 is no gang":                    {given: objects{trainJob(4, 4, minMember("0"))}, pod: pod(ofTrain)},
		"it is not read on a pod":         {given: objects{trainJob(4, 8)}, pod: pod(ofTrain, minMember("3"))},
		"nor below another known owner":   {given: append(job("3", ownedBy(mpi)), mpi), pod: pod(ofTrain)},
		"Muster's minimum comes first":    {given: job("3", minCount("2")), pod: pod(ofTrain), gang: trainID, min: 2},
		"and so does its label":           {given: job("3"), pod: pod(ofTrain, inRing), gang: ringID},
		"a word":                          {given: job("all"), pod: pod(ofTrain), gang: trainID, reason: gang.InvalidValue, says: `is "all"; it must be a whole number`},
		"a negative number":               {given: job("-2"), pod: pod(ofTrain), gang: trainID, reason: gang.InvalidValue, says: "from 0 to 100000"},
		"more than the owner runs":        {given: job("5"), pod: pod(ofTrain), gang: trainID, reason: gang.InvalidValue, says: "runs at most 4 pods"},
		"pods that are made in turn":      {given: objects{ordered}, pod: pod(ownedBy(ordered)), gang: idOf(ordered), reason: gang.InvalidValue, says: "Parallel"},

		"Volcano's own group leaves the gang as it is": {given: append(job("3"), generated(2)), pod: pod(ofTrain, inGenerated), gang: trainID, min: 3},
		"also an inferred one": {
			given: objects{trainJob(4, 4), generated(1)}, pod: pod(ofTrain, inGenerated), gang: trainID, min: gang.All, inferred: true,
		},
		"unless its minimum was raised": {given: objects{trainJob(4, 4), generated(2)}, pod: pod(ofTrain, inGenerated), gang: idOf(generated(2)), min: 2},
	})
}
