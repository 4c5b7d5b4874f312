package main

import (
	"context"
	"fmt"
	"time"
)

const (
	urgentPrefix = "urgent"
	// urgentInterval is the time between urgent pods, and so the most by which a stall can be measured too short.
	urgentInterval = 50 * time.Millisecond
	// leastStallTime is how long urgent pods go on arriving, if the gang does not need longer.
	leastStallTime = 5 * time.Second
)

// runStall creates the PodGroup for which the gang's pods have been waiting. Meanwhile small
// urgent pods arrive for the spare pool, until the gang has started or has had time to fail.
func (t *trial) runStall(ctx context.Context) (s sample, err error) {
	// The first one shows that the scheduler has started.
	if _, err := t.createUrgentPod(ctx); err != nil {
		return s, err
	}
	if _, err := t.awaitQuiet(ctx); err != nil {
		return s, err
	}
	if err := create(ctx, t.client, objects{groups: t.load.objects("").groups}); err != nil {
		return s, err
	}
	arrived, tick := map[string]time.Time{}, time.Tick(urgentInterval)
	for began, members := time.Now(), 0; time.Since(began) < leastStallTime || members < t.load.boundAtEnd(); <-tick {
		now := time.Now()
		name, err := t.createUrgentPod(ctx)
		if err != nil {
			return s, err
		}
		arrived[name] = now
		if members, err = t.boundMembers(); err != nil {
			return s, err
		}
		if err := t.checkAlive(began, fmt.Sprint(members, " members are bound")); err != nil {
			return s, err
		}
	}
	bindings, err := t.awaitBindings(ctx, t.load.boundAtEnd()+t.urgentPods)
	for _, b := range bindings {
		if arrival, isUrgent := arrived[b.pod]; isUrgent {
			s.UrgentPodSeconds = max(s.UrgentPodSeconds, b.at.Sub(arrival).Seconds())
		}
	}
	s.Bound = len(bindings)
	return s, err
}

func (t *trial) createUrgentPod(ctx context.Context) (name string, err error) {
	template := podTemplate{schedulerName: t.contestant.schedulerName(), shape: small, pool: sparePool, priorityClass: urgentPriority}
	name = numbered(urgentPrefix, t.urgentPods)
	t.urgentPods++
	return name, createPod(ctx, t.client, template.pod(name, urgentPrefix))
}

func (t *trial) boundMembers() (members int, err error) {
	bindings, err := t.log.read()
	for _, b := range bindings {
		if b.gang != "" {
			members++
		}
	}
	return members, err
}
