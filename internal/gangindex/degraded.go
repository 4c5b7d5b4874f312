package gangindex

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/degraded"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// Recorded returns the members that have the condition of a degraded gang, sorted by name.
func (g *Gang) Recorded() (pods []*v1.Pod) {
	if g == nil || g.recorded == 0 {
		return nil
	}
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.recorded() {
			pods = append(pods, e.pod)
		}
	}
	return pods
}

// recorded leaves out a pod that has succeeded, whose status is final.
func (e *entry) recorded() bool { return !succeeded(e.pod) && !degraded.RecordOn(e.pod).IsZero() }

// StoredRecord returns what a scheduler has written about the gang's degradation, or zero.
func (g *Gang) StoredRecord() (latest degraded.Record) {
	for _, pod := range g.Recorded() {
		if r := degraded.RecordOn(pod); latest.IsZero() || r.Since.After(latest.Since) {
			latest = r
		}
	}
	return latest
}

// Terminating returns the members that are being deleted, sorted by name.
func (g *Gang) Terminating() (pods []*v1.Pod) {
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State == gang.Terminating {
			pods = append(pods, e.pod)
		}
	}
	return pods
}

// Degradation returns why the gang is degraded, as far as its members show it.
func (g *Gang) Degradation(now time.Time) degraded.Record {
	if !degraded.IsShort(g.Tally()) {
		return degraded.Record{}
	}
	evidence := degraded.Evidence{PartialGang: g.ForRepair(contention.History{}), Earlier: g.StoredRecord()}
	for _, pod := range g.Terminating() {
		if loss, lost := degraded.LossOf(pod, false, now); lost {
			evidence.Losses = append(evidence.Losses, loss)
		}
	}
	return degraded.Diagnose(evidence)
}
