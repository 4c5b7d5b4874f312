package ray

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

const submitterSet = "submitter"

type job struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Mode      string              `json:"submissionMode"`
		Submitter sources.PodTemplate `json:"submitterPodTemplate"`
	} `json:"spec"`
	Status struct {
		// Job is empty until the submitter has handed the work to the cluster.
		Job string `json:"jobStatus"`
	} `json:"status"`
}

func (*job) Describe() sources.Owner { return sources.Owner{} }

// hasSubmitter reports whether the job gets a submitter pod that may be Muster's. One that is made without a
// template names no scheduler.
func (j *job) hasSubmitter() bool {
	return (j.Spec.Mode == "" || j.Spec.Mode == "K8sJobMode") && j.Spec.Submitter.IsSet()
}

func submitterGang(rayJob gang.Ref) gang.ID { return gang.ID{Ref: rayJob, Part: submitterSet} }

// expected returns the submitter, which is made once the cluster is ready. Without it the cluster does no work.
func (j *job) expected(self *sources.Owner) []gang.Expected {
	if !j.hasSubmitter() || j.Status.Job != "" {
		return nil
	}
	submitter := gang.Expected{Gang: submitterGang(self.Ref), Set: submitterSet, Count: 1, Template: j.Spec.Submitter.Usable(), OwnTopology: true}
	submitter, _ = sources.Later{Expected: submitter, Owner: self}.Expect()
	return []gang.Expected{submitter}
}

type jobSource struct{ sources.Custom[job, *job] }

var _ sources.Amender = jobSource{}

// NewJob is a sources.Factory. A RayJob's gang is that of its RayCluster.
func NewJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	jobs := watch.Start[job](ctx, env.Dynamic, version.WithResource("rayjobs"), env.Changed, watch.Following("status", "jobStatus"))
	return jobSource{sources.Custom[job, *job]{Kind: version.WithKind("RayJob"), Resource: jobs}}, nil
}

// Declare keeps the submitter out of the cluster's gang.
func (jobSource) Declare(q *sources.Query) sources.Answer {
	switch owner, j := sources.OwnerOf[*job](q); {
	case owner == nil || q.Owner.Kind != "Job" || q.Owner.Above != owner:
		return sources.Pass()
	case j.hasSubmitter():
		return q.InferSingle(sources.Stage{Gang: submitterGang(owner.Ref), Set: submitterSet})
	}
	return sources.Outside()
}

// Amend frees the submitter from the RayJob's topology, which is meant for the cluster.
func (s jobSource) Amend(_ *sources.Query, d *gang.Declaration) {
	if sources.Is(d.Gang.Ref, s.Kind) && d.Set == submitterSet {
		d.Topology, d.Segments = gang.Topology{}, gang.Segments{}
	}
}
