package sources

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"muster.dev/muster/pkg/gang"
)

// DisruptAll is a Factory. It makes the disruption of every gang that runs to completion "all", unless the gang says otherwise.
func DisruptAll(context.Context, Env) (Source, error) { return disruptAll{}, nil }

type disruptAll struct{}

var _ Amender = disruptAll{}

func (disruptAll) Declare(*Query) Answer { return Pass() }

func (disruptAll) HasSynced() bool { return true }

func (disruptAll) Amend(q *Query, d *gang.Declaration) {
	policy := q.Pod.Spec.RestartPolicy
	completes := policy == v1.RestartPolicyNever || policy == v1.RestartPolicyOnFailure
	// A native group always has a disruptionMode, since its API defines the default.
	native := strings.HasPrefix(d.Basis.APIVersion, schedulingv1.GroupName+"/")
	if value, err := q.Value(gang.KeyDisruption); completes && !native && value == "" && err == nil {
		d.DeclareInseparable(true)
	}
}
