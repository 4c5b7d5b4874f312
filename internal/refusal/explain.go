package refusal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/pkg/gang"
)

// keepQuote is how long a quote is kept while the same policy or webhook refuses in other words.
// Those may hold a time or the ID of a request, and each new message is a write to every member.
const keepQuote = 5 * time.Minute

// Namespace is what is known of one namespace.
type Namespace struct {
	// Gangs are those that wait, for whatever reason.
	Gangs    []Gang
	Refusals []Refusal
	// Owners describes the owners of the refusals. One that is not here is gone.
	Owners map[types.UID]Owner
	// Quotas is nil if they cannot be read.
	Quotas map[string]*v1.ResourceQuota
	// Usage returns what a pod counts for in a quota, which is nothing outside the quota's scopes.
	Usage func(*v1.ResourceQuota, *v1.Pod) v1.ResourceList
}

// Gang is a gang that waits.
type Gang struct {
	ID    gang.ID
	Since time.Time
	// Pods are the members that have not ended.
	Pods []*v1.Pod
	// Missing is how many more must be created, at least. It is zero for a gang that waits for something else.
	Missing int
	// OptOut, unless empty, is the advice for when it can never start whole.
	OptOut string
	// Said is the gang's last Explanation.
	Said Explanation
}

// Owner is what an owner has still to create.
type Owner struct {
	// Gang, unless zero, is the gang that its next pod would join.
	Gang gang.ID
	// Wants is how many pods it keeps, if Counted.
	Wants   int
	Counted bool
}

// Explanation says why a gang's pods are missing. Its zero value says nothing.
type Explanation struct {
	// Text is one or two sentences, without the last full stop.
	Text string
	// refuser and since are who has refused whom, and when Text was made.
	refuser string
	since   time.Time
}

// Explain returns an Explanation for each gang whose missing pods are being refused.
func (n Namespace) Explain(now time.Time) map[gang.ID]Explanation {
	byOwner, byGang := map[types.UID][]Refusal{}, map[gang.ID][]Refusal{}
	for _, r := range n.Refusals {
		switch owner, exists := n.Owners[r.Owner.UID]; {
		case !exists:
		case owner.Gang != gang.ID{}:
			byGang[owner.Gang] = append(byGang[owner.Gang], r)
			fallthrough
		default:
			byOwner[r.Owner.UID] = append(byOwner[r.Owner.UID], r)
		}
	}
	sharers := newSharers(n)
	explanations := map[gang.ID]Explanation{}
	for _, g := range n.Gangs {
		if g.Missing == 0 {
			continue
		}
		made := podsByController(g.Pods)
		refusals := slices.Concat(byGang[g.ID], byOwner[g.ID.UID])
		for controller := range made {
			refusals = append(refusals, byOwner[controller]...)
		}
		refusals = slices.DeleteFunc(refusals, func(r Refusal) bool { return !n.stands(r, made[r.Owner.UID]) })
		if len(refusals) == 0 {
			continue
		}
		r := slices.MinFunc(refusals, byRelevance)
		e := Explanation{refuser: string(r.Owner.UID) + r.refuser(), since: now}
		e.Text = fmt.Sprintf("%.63s %.253q cannot create %.63s: %s", oneLine(r.Owner.Kind), r.Owner.Name, cmp.Or(r.Resource, "its pods"), r.Quote)
		if len(r.Requested) > 0 {
			e.Text += ". " + sharers.remedy(g, r)
		}
		if e.Text == g.Said.Text || r.Quota == "" && e.refuser == g.Said.refuser && now.Sub(g.Said.since) < keepQuote {
			e = g.Said
		}
		explanations[g.ID] = e
	}
	return explanations
}

func podsByController(pods []*v1.Pod) map[types.UID][]*v1.Pod {
	made := map[types.UID][]*v1.Pod{}
	for _, pod := range pods {
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			made[controller.UID] = append(made[controller.UID], pod)
		}
	}
	return made
}

// stands reports whether the owner would still be refused. An Event outlasts its cause by an hour.
func (n Namespace) stands(r Refusal, made []*v1.Pod) bool {
	if owner := n.Owners[r.Owner.UID]; owner.Counted && len(made) >= owner.Wants {
		return false
	}
	if r.Quota != "" && n.Quotas != nil {
		quota := n.Quotas[r.Quota]
		if quota == nil {
			return false
		}
		if len(r.Requested) > 0 {
			return exceeds(quota, quota.Status.Used, r.Requested, 1)
		}
	}
	return !slices.ContainsFunc(made, func(pod *v1.Pod) bool { return pod.CreationTimestamp.After(r.At) })
}

// byRelevance puts first a quota that is used up, since that has been checked. It then goes by names
// before times, so that owners and quotas that report in turn do not change the message.
func byRelevance(a, b Refusal) int {
	usedUp := func(r Refusal) (last int, quota string) {
		if len(r.Requested) == 0 {
			return 1, ""
		}
		return 0, r.Quota
	}
	aLast, aQuota := usedUp(a)
	bLast, bQuota := usedUp(b)
	return cmp.Or(aLast-bLast, cmp.Compare(a.Owner.Name, b.Owner.Name), cmp.Compare(a.Owner.UID, b.Owner.UID),
		cmp.Compare(aQuota, bQuota), b.At.Compare(a.At), cmp.Compare(a.Quote, b.Quote))
}
