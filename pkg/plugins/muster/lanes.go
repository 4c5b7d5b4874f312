package muster

import "time"

const (
	// maxLanes is how many members are bound at a time. The barrier lets all go at
	// once, and past the streams of its one connection the client would open a new
	// connection for each, thousands of them.
	maxLanes = 64
	// longestPause keeps bindings that hang from stopping the scheduling loop.
	longestPause = 100 * time.Millisecond
)

// lanes has an element for each request in flight on behalf of a start.
type lanes chan struct{}

func (l lanes) use(request func()) {
	l <- struct{}{}
	defer func() { <-l }()
	request()
}

// pause lets the requests that are queued go first. Gangs that were planned
// faster than they can be bound would only pile up, with a goroutine for each member.
func (l lanes) pause() {
	if len(l) < cap(l) {
		return
	}
	select {
	case l <- struct{}{}:
		<-l
	case <-time.After(longestPause):
	}
}
