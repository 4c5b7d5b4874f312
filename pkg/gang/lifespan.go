package gang

import "time"

// Lifespan is what a pod and its owners have declared about its end. Zero fields say nothing.
type Lifespan struct {
	// Runtime counts from the pod's start. Deadline applies whenever the pod starts.
	Runtime  time.Duration
	Deadline time.Time
}

// End returns when a pod that starts at the given time will have ended, or zero.
func (l Lifespan) End(start time.Time) time.Time {
	end := start.Add(l.Runtime)
	beforeDeadline := l.Deadline.IsZero() || end.Before(l.Deadline)
	if l.Runtime > 0 && beforeDeadline {
		return end
	}
	return l.Deadline
}

// RestartInfo is what a pod's controller says about making it again.
type RestartInfo struct {
	// Known is set for the kinds of controller that Muster knows. They all replace a deleted pod, where
	// another might fail instead.
	Known bool
	// Limited is set when the controller gives up after losing more than Retries pods.
	Limited bool
	Retries int
	// Remedy, unless empty, is a clause that tells the user how to keep evictions from using up those retries.
	Remedy string
	// Finishing is set when it has some work done, or is being deleted.
	Finishing bool
	// Unedited is set when its spec has never changed, so that it cannot have been scaled.
	Unedited bool
}
