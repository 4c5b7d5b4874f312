package refusal

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func job(name string) gang.ID {
	return gang.ID{Ref: gang.Ref{Kind: "Job", Name: name, UID: types.UID(name)}}
}

// waiting returns a gang of pods that ask for one CPU each.
func waiting(name string, pods, missing int) Gang {
	g := Gang{ID: job(name), Since: epoch, Missing: missing}
	for range pods {
		g.Pods = append(g.Pods, &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(epoch), OwnerReferences: []metav1.OwnerReference{{UID: g.ID.UID, Controller: new(true)}}},
			Spec:       v1.PodSpec{Overhead: parseResources("cpu=1")},
		})
	}
	return g
}

func quota(used, hard string) *v1.ResourceQuota {
	return &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "compute"}, Status: v1.ResourceQuotaStatus{Used: parseResources(used), Hard: parseResources(hard)}}
}

// shared has two gangs of five, which have three pods each of a quota of six.
func shared() Namespace {
	return Namespace{
		Gangs:    []Gang{waiting("a", 3, 2), waiting("b", 3, 2)},
		Refusals: []Refusal{{Owner: job("a").Ref, At: epoch, Resource: "pods", Quote: "exceeded", Quota: "compute", Requested: parseResources("cpu=1")}},
		Owners:   map[types.UID]Owner{"a": {Gang: job("a"), Wants: 5, Counted: true}},
		Quotas:   map[string]*v1.ResourceQuota{"compute": quota("cpu=6", "cpu=6")},
		Usage:    func(_ *v1.ResourceQuota, pod *v1.Pod) v1.ResourceList { return pod.Spec.Overhead },
	}
}

func byPolicy(owner, quote string, at time.Duration) Refusal {
	return Refusal{Owner: job(owner).Ref, At: epoch.Add(at), Quote: quote}
}

func TestExplain(t *testing.T) {
	const (
		cause   = `Job "a" cannot create pods: exceeded. `
		sharing = cause + `Gang "b" (Job) waits too, and its pods use ResourceQuota "compute": raise the quota, or suspend or delete one of the gangs`
		general = cause + `Raise ResourceQuota "compute", or wait until the namespace uses less of it`
	)
	for name, c := range map[string]struct {
		change func(*Namespace)
		want   string
	}{
		"two gangs share a quota":         {func(*Namespace) {}, sharing},
		"the other waits for room":        {func(n *Namespace) { n.Gangs[1].Missing = 0 }, sharing},
		"one that lacks pods comes first": {func(n *Namespace) { n.Gangs = append(n.Gangs, waiting("another", 1, 0)) }, sharing},
		"running pods use it":             {func(n *Namespace) { n.Gangs = n.Gangs[:1] }, general},
		"the other does not use it": {func(n *Namespace) {
			for _, pod := range n.Gangs[1].Pods {
				pod.Spec.Overhead = parseResources("memory=1Gi")
			}
		}, general},
		"quotas cannot be read": {func(n *Namespace) { n.Quotas = nil }, general},
		"the gang can never fit": {func(n *Namespace) { n.Gangs[0].Missing = 4 },
			cause + `ResourceQuota "compute" is too small for this gang alone: raise it, or make the gang smaller`},
		"a quota is still used up after a pod got through": {func(n *Namespace) { n.Refusals[0].At = epoch.Add(-time.Minute) }, sharing},

		"the quota is raised":               {func(n *Namespace) { n.Quotas["compute"] = quota("cpu=6", "cpu=7") }, ""},
		"the quota is deleted":              {func(n *Namespace) { clear(n.Quotas) }, ""},
		"the owner is gone":                 {func(n *Namespace) { clear(n.Owners) }, ""},
		"the owner wants no more":           {func(n *Namespace) { n.Owners["a"] = Owner{Wants: 3, Counted: true} }, ""},
		"the gang lacks only room":          {func(n *Namespace) { n.Gangs[0].Missing = 0 }, ""},
		"a pod has passed the policy since": {func(n *Namespace) { n.Refusals = []Refusal{byPolicy("a", "no", -time.Second)} }, ""},

		"an owner without pods": {func(n *Namespace) {
			n.Refusals, n.Owners["c"] = []Refusal{byPolicy("c", "no", 0)}, Owner{Gang: job("a"), Wants: 2, Counted: true}
		}, `Job "c" cannot create its pods: no`},
		"the latest of one owner, and the first of several": {func(n *Namespace) {
			n.Refusals = []Refusal{byPolicy("c", "latest", 9*time.Second), byPolicy("a", "earlier", 0), byPolicy("a", "later", time.Second)}
			n.Owners["c"] = Owner{Gang: job("a")}
		}, `Job "a" cannot create its pods: later`},
	} {
		t.Run(name, func(t *testing.T) {
			n := shared()
			c.change(&n)
			explanations := n.Explain(epoch)
			if got := explanations[job("a")].Text; got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
			if got := explanations[job("b")].Text; got != "" {
				t.Errorf("a gang that is not refused says %q", got)
			}
		})
	}
}

func TestQuoteIsKeptForAWhileIfOnlyAWebhooksWordsChange(t *testing.T) {
	n := shared()
	for _, step := range []struct {
		at          time.Duration
		quote, want string
	}{
		{0, `admission webhook "x" denied the request: ID 1`, "ID 1"},
		{time.Minute, `admission webhook "x" denied the request: ID 2`, "ID 1"},
		{keepQuote, `admission webhook "x" denied the request: ID 3`, "ID 3"},
		{keepQuote + time.Second, `admission webhook "y" denied the request: ID 4`, "ID 4"},
	} {
		n.Refusals = []Refusal{byPolicy("a", step.quote, step.at)}
		n.Gangs[0].Said = n.Explain(epoch.Add(step.at))[job("a")]
		if got := n.Gangs[0].Said.Text; !strings.HasSuffix(got, step.want) {
			t.Errorf("after %v it says %q, want %q", step.at, got, step.want)
		}
	}
}
