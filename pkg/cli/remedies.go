package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/internal/cli/dryrun"
	"muster.dev/muster/internal/cli/snapshot"
	"muster.dev/muster/pkg/gang"
)

// The search for a remedy plans every gang ahead several times. remedyTimeout bounds each, and allRemediesTimeout those of one command.
const remedyTimeout, allRemediesTimeout = 5 * time.Second, 20 * time.Second

// remedies are changes of which each alone would start a gang. Each has been tried in a dry run, where the gangs ahead take what they can of it.
type remedies struct {
	// Uncordon are nodes, and Tolerate are taints.
	Uncordon []string       `json:"uncordon,omitempty"`
	Tolerate []string       `json:"tolerate,omitempty"`
	Growth   *dryrun.Growth `json:"growth,omitempty"`

	// Awaited counts the running pods that must end. AwaitedPods names them as namespace/name, and AwaitedUsers counts them by
	// their gangs. AwaitedAhead counts the pods of gangs ahead that must run to their end too. Until is the last declared end.
	Awaited      int            `json:"awaited,omitempty"`
	AwaitedPods  []string       `json:"awaitedPods,omitempty"`
	AwaitedUsers map[string]int `json:"awaitedUsers,omitempty"`
	AwaitedAhead int            `json:"awaitedAhead,omitempty"`
	Until        *metav1.Time   `json:"until,omitempty"`

	// Unfinished is set if a search ran out of time.
	Unfinished bool `json:"unfinished,omitempty"`
}

func (r *remedies) find(ctx context.Context, x *explainer, g *snapshot.Gang, closed []dryrun.Closed) error {
	dryRun, gangSet := x.dryRun, x.gangSet
	for _, search := range []func(context.Context) error{
		func(ctx context.Context) (err error) {
			r.Uncordon, err = dryRun.Uncordon(ctx, g, closed)
			return err
		},
		func(ctx context.Context) (err error) {
			r.Tolerate, err = dryRun.Tolerate(ctx, g, closed)
			return err
		},
		func(ctx context.Context) error {
			growth, err := dryRun.Grow(ctx, g)
			if growth.Nodes > 0 {
				r.Growth = &growth
			}
			return err
		},
		func(ctx context.Context) error {
			awaited, err := dryRun.Await(ctx, g)
			r.setAwaited(awaited, gangSet, g.Namespace)
			return err
		},
	} {
		if x.spent >= allRemediesTimeout {
			r.Unfinished = true
			break
		}
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, remedyTimeout)
		err := search(limited)
		x.spent += time.Since(began)
		timedOut := err != nil && limited.Err() != nil && ctx.Err() == nil
		if cancel(); err != nil && !timedOut {
			return err
		}
		r.Unfinished = r.Unfinished || timedOut
	}
	return nil
}

func (r *remedies) setAwaited(awaited dryrun.Awaited, gangSet *snapshot.GangSet, namespace string) {
	r.Awaited, r.AwaitedAhead, r.AwaitedUsers = len(awaited.Running), awaited.Pending, usersOf(gangSet, awaited.Running, namespace)
	for _, pod := range awaited.Running {
		r.AwaitedPods = append(r.AwaitedPods, pod.Namespace+"/"+pod.Name)
	}
	slices.Sort(r.AwaitedPods)
	if awaited.Pending == 0 {
		r.Until = timeOrNil(awaited.Until)
	}
}

// clauses returns one for each remedy, the cheapest first.
func (r *remedies) clauses(list func([]string) string) (clauses []string) {
	if list(r.Uncordon) != strings.Join(r.Uncordon, ", ") {
		clauses = append(clauses, fmt.Sprintf("uncordoning %d nodes (-o wide has the command)", len(r.Uncordon)))
	} else if len(r.Uncordon) > 0 {
		clauses = append(clauses, "kubectl uncordon "+strings.Join(r.Uncordon, " "))
	}
	if len(r.Tolerate) > 0 {
		clauses = append(clauses, "a toleration for "+strings.Join(r.Tolerate, " and "))
	}
	if r.Growth != nil {
		clause := gang.Quantify(r.Growth.Nodes, "more node") + " like " + r.Growth.Like
		if r.Growth.Domain != "" {
			clause += " in " + r.Growth.Domain
		}
		if r.Growth.Ahead > 0 {
			clause += fmt.Sprintf(" (for it and %s ahead)", gang.Quantify(r.Growth.Ahead, "gang"))
		}
		clauses = append(clauses, clause)
	}
	switch running := gang.Quantify(r.Awaited, "running pod"); {
	case r.AwaitedAhead > 0 && r.Awaited == 0:
		clauses = append(clauses, fmt.Sprintf("the end of %s ahead of it", gang.Quantify(r.AwaitedAhead, "pod")))
	case r.AwaitedAhead > 0:
		clauses = append(clauses, fmt.Sprintf("the end of %s of %s, and then of %s ahead of it", running, list(mostFirst(r.AwaitedUsers)), gang.Quantify(r.AwaitedAhead, "pod")))
	case r.Until != nil:
		clauses = append(clauses, fmt.Sprintf("the end of %s of %s (the last declared end is in %s)", running, list(mostFirst(r.AwaitedUsers)), until(r.Until.Time)))
	case r.Awaited > 0:
		clauses = append(clauses, fmt.Sprintf("the end of %s of %s", running, list(mostFirst(r.AwaitedUsers))))
	}
	return clauses
}

func (r *remedies) summary(list func([]string) string) string {
	switch clauses := r.clauses(list); {
	case len(clauses) > 0 && r.Unfinished:
		return strings.Join(clauses, ", or ") + "; time ran out before all remedies were tried, so less may do"
	case len(clauses) > 0:
		return strings.Join(clauses, ", or ")
	case r.Unfinished:
		return "no remedy was found in the time allowed"
	}
	return "neither a copy of a present node nor the end of pods that finish by themselves was found to help"
}
