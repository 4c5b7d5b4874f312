// Package line tells each waiting gang its place in line and its expected start, in an Event, at a bounded rate.
package line

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"

	"muster.dev/muster/internal/estimate"
	"muster.dev/muster/pkg/gang"
)

const (
	// minPeriod is the least time between two estimates. After one that took long, it is restPerWork times as long as that.
	minPeriod   = 2 * time.Second
	restPerWork = 100

	eventsPerSecond, eventsBurst = 5, 200
	// minInterval is the least time between two Events of a gang. For a small change, it is that times the gang's place.
	minInterval = 5 * time.Second
	// repeatInterval renews an Event before the API server drops it.
	repeatInterval = 30 * time.Minute
)

// Publisher belongs to the goroutine that runs it.
type Publisher struct {
	// Estimate returns the line as it is now, and Record writes an Event about the gang of a member.
	Estimate func(context.Context) estimate.Line
	Record   func(ctx context.Context, id gang.ID, member *v1.Pod, reason, message string) error

	published map[gang.ID]publication
	// unexplained are the gangs that seemed to fit in the last estimate.
	unexplained sets.Set[gang.ID]
}

type publication struct {
	estimate.Outlook
	at time.Time
}

// Run returns when the context ends.
func (p *Publisher) Run(ctx context.Context) {
	limiter := flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventsBurst)
	for rest := minPeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		line := p.Estimate(ctx)
		rest = max(minPeriod, restPerWork*time.Since(began))
		p.publish(ctx, line, limiter.TryAccept, time.Now())
	}
}

// update is an Event that is due.
type update struct {
	estimate.Waiting
	outlook estimate.Outlook
	// turn is how many of its namespace's come before it. Namespaces take turns, so that a long line in one delays no other.
	turn int
}

func (p *Publisher) publish(ctx context.Context, line estimate.Line, mayWrite func() bool, now time.Time) {
	var updates []update
	current, turns := map[gang.ID]publication{}, map[string]int{}
	unexplained := sets.New[gang.ID]()
	for w, outlook := range line.All {
		current[w.ID] = p.published[w.ID]
		// Room may just have been freed, and is about to be taken. So that is told only if it lasts.
		if outlook.IsUnexplained() {
			if unexplained.Insert(w.ID); !p.unexplained.Has(w.ID) {
				continue
			}
		}
		if w.Refused && current[w.ID].isOutdatedBy(outlook, now) {
			updates = append(updates, update{w, outlook, turns[w.ID.Namespace]})
			turns[w.ID.Namespace]++
		}
	}
	p.published, p.unexplained = current, unexplained
	slices.SortStableFunc(updates, func(a, b update) int { return cmp.Compare(a.turn, b.turn) })
	for _, u := range updates {
		if !mayWrite() {
			return
		}
		if err := p.Record(ctx, u.ID, u.Pods[0], estimate.EventReason, u.outlook.Message(u.ID)); err != nil {
			// It counts as published, so that a namespace which refuses Events does not use up the others' rate.
			utilruntime.HandleErrorWithContext(ctx, err, "Could not tell a gang its place in line", "namespace", u.ID.Namespace, "gang", u.ID)
		}
		p.published[u.ID] = publication{u.outlook, now}
	}
}

// isOutdatedBy has a large change told soon, and a small one the later the farther back the gang is.
func (last publication) isOutdatedBy(next estimate.Outlook, now time.Time) bool {
	age, moved, left := now.Sub(last.at), next.Start.Sub(last.Start).Abs(), next.Start.Sub(now)
	switch {
	case age >= repeatInterval:
		return true
	case last.Start.IsZero() != next.Start.IsZero(), max(last.Place, next.Place) >= 2*min(last.Place, next.Place), moved > max(left/2, minInterval):
		return age >= minInterval
	case last.Place != next.Place, last.Unknown != next.Unknown, moved > time.Minute:
		return age >= minInterval*time.Duration(next.Place)
	}
	return false
}
