package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Fault serves a request in the API server's place.
type Fault func(w http.ResponseWriter, r *http.Request, apiServer http.Handler)

// Refuse answers with an error, and does not pass the request on.
func Refuse(code int) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected", 0, false).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status) // The client may have gone.
	}
}

// LoseReply lets a request take effect, and then breaks off its answer.
func LoseReply(_ http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	apiServer.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Watches is a Fault that passes everything on, but can stall and end the
// watches. Its zero value is ready.
type Watches struct {
	mu   sync.Mutex
	open map[*http.Request]context.CancelFunc
	// flowing is nil unless watches are stalled, and is closed when that ends.
	flowing chan struct{}
	// expired are the watches, by path, that cannot go on from where they were.
	expired map[string]int
}

// IsWatch reports whether a request is a watch.
func IsWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// Serve is the Fault.
func (ws *Watches) Serve(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	if !IsWatch(r) {
		apiServer.ServeHTTP(w, r)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if !ws.begin(r, cancel) {
		Refuse(http.StatusGone)(w, r, apiServer)
		return
	}
	defer func() {
		_ = recover() // The proxy aborts an answer that is cut short. An API server ends a watch cleanly.
		ws.mu.Lock()
		defer ws.mu.Unlock()
		delete(ws.open, r)
	}()
	apiServer.ServeHTTP(stalledWriter{w, ctx, ws}, r.WithContext(ctx))
}

func (ws *Watches) begin(r *http.Request, cancel context.CancelFunc) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.expired[r.URL.Path] > 0 && !r.URL.Query().Has("sendInitialEvents") {
		ws.expired[r.URL.Path]--
		return false
	}
	if ws.open == nil {
		ws.open = map[*http.Request]context.CancelFunc{}
	}
	ws.open[r] = cancel
	return true
}

// Open returns the number of watches.
func (ws *Watches) Open() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.open)
}

// Stall holds back the events of all watches, until Resume, Drop or Expire.
func (ws *Watches) Stall() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.flowing == nil {
		ws.flowing = make(chan struct{})
	}
}

// Resume ends a stall.
func (ws *Watches) Resume() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.flowing != nil {
		close(ws.flowing)
		ws.flowing = nil
	}
}

// Drop ends all watches. Their clients go on from the last event that they got.
func (ws *Watches) Drop() { ws.end(false) }

// Expire is Drop, but the clients have to list everything again, and never get the events in between.
func (ws *Watches) Expire() { ws.end(true) }

func (ws *Watches) end(expire bool) {
	defer ws.Resume()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.expired = map[string]int{}
	for r, cancel := range ws.open {
		cancel()
		delete(ws.open, r)
		if expire {
			ws.expired[r.URL.Path]++
		}
	}
}

type stalledWriter struct {
	http.ResponseWriter
	ctx     context.Context
	watches *Watches
}

func (w stalledWriter) Write(data []byte) (int, error) {
	w.watches.mu.Lock()
	flowing := w.watches.flowing
	w.watches.mu.Unlock()
	if flowing != nil {
		select {
		case <-flowing:
		case <-w.ctx.Done():
		}
	}
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func (w stalledWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
