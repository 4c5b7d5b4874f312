package refusal

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

func warning(reason, message string) *v1.Event {
	return &v1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml"}, Type: v1.EventTypeWarning, Reason: reason, Message: message,
		InvolvedObject: v1.ObjectReference{Kind: "Job", Namespace: "ml", Name: "train", UID: "train"},
	}
}

func TestParse(t *testing.T) {
	const (
		overQuota = ` is forbidden: exceeded quota: compute, requested: cpu=1,memory=2Gi, used: cpu=6,memory=9Gi, limited: cpu=6,memory=10Gi`
		pod       = `pods "train-3-x7k2p"` + overQuota
		quoted    = "exceeded quota: compute, requested: cpu=1,memory=2Gi, limited: cpu=6,memory=10Gi"
		webhook   = `admission webhook "train-1.example.com" denied the request: `
	)
	for name, c := range map[string]struct{ reason, message, resource, quota, quote string }{
		"Job and ReplicaSet": {"FailedCreate", "Error creating: " + pod, "pods", "compute", quoted},
		"aggregated":         {"FailedCreate", "(combined from similar events): Error creating: " + pod, "pods", "compute", quoted},
		"StatefulSet":        {"FailedCreate", "Create Pod train-3 in StatefulSet train failed error: " + pod, "pods", "compute", quoted},
		"training-operator":  {"FailedCreatePod", "Error creating: " + pod, "pods", "compute", quoted},
		"mpi-operator":       {"MPIJobFailed", "worker pod created failed: " + pod, "pods", "compute", quoted},
		"KubeRay":            {"FailedToCreateWorkerPod", "Failed to create worker Pod for the cluster ml/train, " + pod, "pods", "compute", quoted},
		"JobSet": {"JobCreationFailed", `job "train-a-0" creation failed with error: jobs.batch "train-a-0"` + overQuota + "\n" + `job "train-a-1" creation failed`,
			"jobs.batch", "compute", quoted},
		"a quota that needs a request": {"FailedCreate", `Error creating: pods "train-0" is forbidden: failed quota: compute: must specify cpu for: main`,
			"pods", "compute", "failed quota: compute: must specify cpu for: main"},
		"a LimitRange": {"FailedCreate", `Error creating: pods "train-0" is forbidden: maximum cpu usage per Container is 2, but limit is 4.`,
			"pods", "", "maximum cpu usage per Container is 2, but limit is 4"},
		"a webhook that names the pod": {"FailedCreate", "Error creating: " + webhook + "\n\nPod/ml/train-3-x7k2p breaks\ttrain-rules \x1b[31m100%s",
			"", "", webhook + "Pod/ml/train-* breaks train-rules [31m100%s"},
		"a webhook that is down": {"FailedCreate", `Error creating: Internal error occurred: failed calling webhook "a.example.com": Post "https://a.other-namespace.svc:443"`,
			"", "", `failed calling webhook "a.example.com"`},
		"an invalid pod":  {"FailedCreate", `Error creating: Pod "train-0" is invalid: spec.hostname: Invalid value: "train-0"`, "", "", `spec.hostname: Invalid value: "train-*"`},
		"a long answer":   {"FailedCreate", webhook + strings.Repeat("é", 5000), "", "", gang.Clip(webhook+strings.Repeat("é", 5000), maxQuote)},
		"a deletion":      {reason: "FailedDelete", message: "Error deleting: " + webhook + "do not create work for us"},
		"a broken server": {reason: "FailedCreate", message: "Error creating: etcdserver: request timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			r, ok := Parse(warning(c.reason, c.message))
			if ok != (c.quote != "") || r.Resource != c.resource || r.Quota != c.quota || r.Quote != c.quote {
				t.Errorf("got %+v, %v; want %+v", r, ok, c)
			}
			if requested := gang.DescribeResources(r.Requested); c.quote == quoted && requested != "cpu: 1, memory: 2Gi" {
				t.Errorf("it requests %s", requested)
			}
		})
	}
}

func TestEventAboutAnotherNamespaceIsNoRefusal(t *testing.T) {
	e := warning("FailedCreate", `Error creating: pods "a" is forbidden: no`)
	e.InvolvedObject.Namespace = "other"
	if r, ok := Parse(e); ok {
		t.Errorf("got %+v", r)
	}
}

func TestHugeExponentIsNotRead(t *testing.T) {
	if got := gang.DescribeResources(parseResources("cpu=1e999999999,memory=1e3,pods=,x")); got != "memory: 1e3" {
		t.Errorf("got %s", got)
	}
}
