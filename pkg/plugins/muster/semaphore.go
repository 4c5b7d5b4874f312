package muster

import "time"

const (
	// maxConcurrentBindings is how many members are bound at a time. The barrier lets all go at
	// once, and past the streams of its one connection the client would open a new
	// connection for each, thousands of them.
	maxConcurrentBindings = 64
	// maxPause keeps bindings that hang from stopping the scheduling loop.
	maxPause = 100 * time.Millisecond
)

// semaphore has an element for each request in flight.
type semaphore chan struct{}

func (s semaphore) use(request func()) {
	s <- struct{}{}
	defer func() { <-s }()
	request()
}

// useIfFree never delays a request. One that finds no slot free is not counted.
func (s semaphore) useIfFree(request func()) {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
	default:
	}
	request()
}

// pause lets the requests that are queued go first. Pods that were placed
// faster than they can be bound would only pile up, with a goroutine for each.
func (s semaphore) pause() {
	if len(s) < cap(s) {
		return
	}
	select {
	case s <- struct{}{}:
		<-s
	case <-time.After(maxPause):
	}
}
