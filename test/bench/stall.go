package main

import (
	"context"
	"slices"
	"time"
)

const (
	urgentPrefix = "urgent"
	// urgentInterval is the time from one urgent pod's binding to the next one's creation.
	urgentInterval = 100 * time.Millisecond
	// leastStallTime is how long urgent pods go on arriving, if the gang does not need longer.
	leastStallTime = 5 * time.Second
)

// runStall creates the PodGroup for which the gang's pods have been waiting. Then small urgent pods
// arrive for the spare pool, one at a time, until the gang has started or has had time to fail.
func (t *trial) runStall(ctx context.Context) (s sample, err error) {
	// The first one shows that the scheduler has started.
	if _, err := t.timeUrgentPod(ctx); err != nil {
		return s, err
	}
	if _, err := t.awaitQuiet(ctx, quietPeriod); err != nil {
		return s, err
	}
	if err := create(ctx, t.client, objects{groups: t.load.objects("").groups}); err != nil {
		return s, err
	}
	for began := time.Now(); time.Since(began) < leastStallTime || s.Bound < t.load.boundAtEnd()+t.urgentPods; {
		waited, err := t.timeUrgentPod(ctx)
		if err != nil {
			return s, err
		}
		s.UrgentPodSeconds = max(s.UrgentPodSeconds, waited.Seconds())
		time.Sleep(urgentInterval)
		bindings, err := t.log.read()
		if err != nil {
			return s, err
		}
		s.Bound = len(bindings)
	}
	return s, nil
}

// timeUrgentPod creates one, and returns how long it was pending.
func (t *trial) timeUrgentPod(ctx context.Context) (time.Duration, error) {
	template := podTemplate{schedulerName: t.contestant.schedulerName(), shape: small, pool: sparePool, priorityClass: urgentPriority}
	pod := template.pod(numbered(urgentPrefix, t.urgentPods), urgentPrefix)
	t.urgentPods++
	if err := createPod(ctx, t.client, pod); err != nil {
		return 0, err
	}
	created := time.Now()
	isPod := func(b binding) bool { return b.pod == pod.Name }
	bindings, err := t.await(ctx, "pod "+pod.Name, func(bindings []binding) bool { return slices.ContainsFunc(bindings, isPod) })
	if err != nil {
		return 0, err
	}
	return bindings[slices.IndexFunc(bindings, isPod)].at.Sub(created), nil
}
