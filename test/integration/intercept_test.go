package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// gate blocks the callers of wait while it is closed. It starts open. Tests use it to delay an answer to Muster.
type gate struct {
	mu     sync.RWMutex
	closed atomic.Bool
}

func (g *gate) close() {
	g.mu.Lock()
	g.closed.Store(true)
}

func (g *gate) open() {
	if g.closed.Swap(false) {
		g.mu.Unlock()
	}
}

func (g *gate) wait() {
	g.mu.RLock()
	defer g.mu.RUnlock()
}

func (f *fixture) gate() *gate {
	g := &gate{}
	// A test that fails may leave it closed. This opens it before the clean-ups, which would wait for blocked requests.
	go func() {
		<-f.t.Context().Done()
		g.open()
	}()
	return g
}

// delayWatch returns a gate that, while closed, delays Muster's watch events for the resource at path.
func (f *fixture) delayWatch(path string) *gate {
	g := f.gate()
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.URL.Path == path && r.URL.Query().Has("watch") {
			w = delayedWriter{w, g}
		}
		apiServer.ServeHTTP(w, r)
	})
	return g
}

type delayedWriter struct {
	http.ResponseWriter
	*gate
}

func (w delayedWriter) Write(data []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(data)
}

func (w delayedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// recordWrites returns a function that lists the paths of Muster's writes, but for its lease.
func (f *fixture) recordWrites() func() []string {
	var mu sync.Mutex
	var paths []string
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, f.namespace) {
			mu.Lock()
			paths = append(paths, r.URL.Path)
			mu.Unlock()
		}
		apiServer.ServeHTTP(w, r)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(paths)
	}
}

// refuseBindings makes the bindings of some pods fail until allow is called.
func (f *fixture) refuseBindings(pods ...string) (allow func()) {
	allowed := make(chan struct{})
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		select {
		case <-allowed:
		default:
			if slices.ContainsFunc(pods, func(pod string) bool { return strings.HasSuffix(r.URL.Path, "/"+pod+"/binding") }) {
				http.Error(w, "binding refused", http.StatusBadRequest)
				return
			}
		}
		apiServer.ServeHTTP(w, r)
	})
	return func() { close(allowed) }
}

// extender serves a filtering extender, and returns the configuration that names it.
func (f *fixture) extender(accepts func(pod, node string) bool) string {
	return f.extenderSeeing(func(pod, node string, _ int) bool { return accepts(pod, node) })
}

// extenderSeeing is extender for one that also knows how many nodes it is offered.
func (f *fixture) extenderSeeing(accepts func(pod, node string, offered int) bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		accepted := sets.New[string]()
		for _, node := range *args.NodeNames {
			if accepts(args.Pod.Name, node, len(*args.NodeNames)) {
				accepted.Insert(node)
			}
		}
		_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: new(sets.List(accepted))})
	}))
	f.t.Cleanup(server.Close)
	return fmt.Sprintf("extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]\n", server.URL)
}
