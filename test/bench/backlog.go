package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	spareNodes    = 4
	latecomerSize = 3
	// beat is the time between a node's freeing and the next one's.
	beat = time.Second
	// backlogLull outlasts the longest backoff of a scheduler's queue, 10 s, and the
	// 50 s for which Muster puts off new figures while 100 gangs wait.
	backlogLull = 52 * time.Second
)

// playBacklog waits until the scheduler has turned the gangs down. Then, on each
// beat, a small gang arrives for the spare pool, and half a beat later a node
// frees up. The last of these nodes makes room for one of the waiting gangs.
func (t *trial) playBacklog(ctx context.Context) (sample, error) {
	if _, err := t.awaitQuiet(ctx, lull); err != nil {
		return sample{}, err
	}
	template := podTemplate{schedulerName: t.contestant.schedulerName(), shape: small, pool: sparePool}
	arrived := map[string]time.Time{}
	var freed time.Time
	halfBeat := time.Tick(beat / 2)
	for i := range t.load.Size {
		<-halfBeat
		name := numbered("latecomer", i)
		var latecomer objects
		latecomer.addGang(name, latecomerSize, template)
		arrived[name] = time.Now()
		if err := create(ctx, t.client, latecomer); err != nil {
			return sample{}, err
		}

		<-halfBeat
		freed = time.Now()
		if err := t.client.CoreV1().Pods(namespace).Delete(ctx, fillerName(i), *metav1.NewDeleteOptions(0)); err != nil {
			return sample{}, err
		}
	}
	bindings, err := t.awaitBindings(ctx, t.load.Size+len(arrived)*latecomerSize)
	if err != nil {
		return sample{}, err
	}
	return startTimes(bindings, arrived, freed)
}

// startTimes measures each small gang from its arrival, and the waiting gang
// from the freeing of the last node, to its last binding.
func startTimes(bindings []binding, arrived map[string]time.Time, freed time.Time) (sample, error) {
	s := sample{Bound: len(bindings)}
	for _, b := range bindings {
		switch arrival, isLatecomer := arrived[b.gang]; {
		case isLatecomer:
			s.SmallGangSeconds = max(s.SmallGangSeconds, b.at.Sub(arrival).Seconds())
		case b.at.Before(freed):
			return s, fmt.Errorf("pod %s was bound before its gang could fit", b.pod)
		default:
			s.WaitingGangSeconds = max(s.WaitingGangSeconds, b.at.Sub(freed).Seconds())
		}
	}
	return s, nil
}
