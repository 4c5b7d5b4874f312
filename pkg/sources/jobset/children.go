package jobset

import (
	"cmp"
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// Makers tells what the controllers make. A TrainJob's pods depend on its runtime.
var Makers = sources.Makers{
	kind.GroupKind():         sources.MakerOf((*jobSet).children),
	trainJobKind.GroupKind(): sources.UnknownChildren,
}

func (s *jobSet) children() (children sources.Children, _ error) {
	for n := range s.Spec.ReplicatedJobs {
		replicated := &s.Spec.ReplicatedJobs[n]
		if len(s.dependencies(n)) > 0 {
			children.Later = append(children.Later, strconv.Quote(replicated.Name))
			continue
		}
		if s.exclusiveTopology(replicated) != "" {
			return children, fmt.Errorf("under %s, %w", exclusiveKey, sources.ErrUnknownPods) // A webhook gives the pods affinities.
		}
		template, err := replicated.Template.Spec.Template.Spec()
		if err != nil {
			return children, err
		}
		for i := range min(int(replicated.replicas()), gang.MaxMinimum+1) {
			spec := replicated.Template.Spec
			job := &batchv1.Job{ObjectMeta: replicated.Template.ObjectMeta, Spec: batchv1.JobSpec{
				Parallelism: spec.Parallelism, Completions: spec.Completions, ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
				CompletionMode: cmp.Or(spec.CompletionMode, new(batchv1.IndexedCompletion)), Template: *template.DeepCopy(),
			}}
			job.Name = s.jobName(replicated, i)
			for key, value := range map[string]string{prefix + "jobset-name": s.Name, replicatedJobKey: replicated.Name, jobIndexKey: strconv.Itoa(i)} {
				metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, key, value)
			}
			children.Jobs = append(children.Jobs, job)
		}
	}
	return children, nil
}
