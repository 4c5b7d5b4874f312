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

// Driver returns the gang that this one's declaration names as its driver, or nil if there is none or it has no member.
func (g *Gang) Driver() *Gang { return g.index.gangs[g.Tally().Declaration.Driver] }

// MayBeDegraded reports whether the gang has members bound, but lacks its minimum or its driver. A nil Gang has none.
func (g *Gang) MayBeDegraded() bool {
	if g == nil {
		return false
	}
	var driver gang.Tally
	if d := g.Driver(); d != nil {
		driver = d.Tally()
	}
	return degraded.IsShort(g.Tally()) || degraded.LacksDriver(g.Tally(), driver)
}

// AsDriver returns what the members show about the loss of a driver. A nil Gang shows nothing.
func (g *Gang) AsDriver(lossOf func(*v1.Pod) (degraded.Loss, bool)) degraded.Driver {
	if g == nil {
		return degraded.Driver{}
	}
	return degraded.Driver{Tally: g.Tally(), Members: g.Members(), Losses: g.losses(lossOf)}
}

func (g *Gang) losses(lossOf func(*v1.Pod) (degraded.Loss, bool)) (losses []degraded.Loss) {
	for _, pod := range g.Terminating() {
		if loss, lost := lossOf(pod); lost {
			losses = append(losses, loss)
		}
	}
	return losses
}

// Degradation returns why the gang is degraded, as far as its members and its driver's show it.
func (g *Gang) Degradation(now time.Time) degraded.Record {
	if !g.MayBeDegraded() {
		return degraded.Record{}
	}
	lossOf := func(pod *v1.Pod) (degraded.Loss, bool) { return degraded.LossOf(pod, false, now) }
	return degraded.Diagnose(degraded.Evidence{
		PartialGang: g.ForRepair(contention.History{}), Earlier: g.StoredRecord(), Losses: g.losses(lossOf), Driver: g.Driver().AsDriver(lossOf),
	})
}
