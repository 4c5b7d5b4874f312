package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	spareNodes    = 32
	smallGangSize = 3
	// freeInterval is the time between a node's freeing and the next one's.
	freeInterval = time.Second
	// aftermath outlasts the longest backoff of a scheduler's queue, 10 s, and the
	// 50 s for which Muster puts off new figures while 100 gangs wait. It does not wait for the
	// writes to cease, since Muster goes on telling one gang its new place in line every 5 s.
	aftermath = 52 * time.Second
)

// runBacklog waits until the scheduler has found no room for the gangs. Then, in each
// interval, a small gang arrives for the spare pool, and half an interval later a node
// frees up. The last of these nodes makes room for one of the waiting gangs.
func (t *trial) runBacklog(ctx context.Context) (sample, error) {
	if _, err := t.awaitQuiet(ctx); err != nil {
		return sample{}, err
	}
	template := podTemplate{schedulerName: t.contestant.schedulerName(), shape: small, pool: sparePool}
	arrived := map[string]time.Time{}
	var freed time.Time
	halfInterval := time.Tick(freeInterval / 2)
	for i := range t.load.Size {
		<-halfInterval
		name := numbered("small", i)
		var smallGang objects
		smallGang.addGang(name, smallGangSize, template)
		arrived[name] = time.Now()
		if err := create(ctx, t.client, smallGang); err != nil {
			return sample{}, err
		}

		<-halfInterval
		freed = time.Now()
		if err := t.deleteFiller(ctx); err != nil {
			return sample{}, err
		}
	}
	bindings, err := t.awaitBindings(ctx, t.load.Size+len(arrived)*smallGangSize)
	if err != nil {
		return sample{}, err
	}
	select {
	case <-ctx.Done():
		return sample{}, ctx.Err()
	case <-time.After(aftermath):
	}
	return startTimes(bindings, arrived, freed)
}

// deleteFiller frees the next node.
func (t *trial) deleteFiller(ctx context.Context) error {
	t.deleted++
	return t.client.CoreV1().Pods(namespace).Delete(ctx, fillerName(t.deleted-1), *metav1.NewDeleteOptions(0))
}

// startTimes measures each small gang from its arrival, and the waiting gang
// from the freeing of the last node, to its last binding.
func startTimes(bindings []binding, arrived map[string]time.Time, freed time.Time) (sample, error) {
	s := sample{Bound: len(bindings)}
	for _, b := range bindings {
		switch arrival, isSmallGang := arrived[b.gang]; {
		case isSmallGang:
			s.SmallGangSeconds = max(s.SmallGangSeconds, b.at.Sub(arrival).Seconds())
		case b.at.Before(freed):
			return s, fmt.Errorf("pod %s was bound before its gang could fit", b.pod)
		default:
			s.WaitingGangSeconds = max(s.WaitingGangSeconds, b.at.Sub(freed).Seconds())
		}
	}
	return s, nil
}
