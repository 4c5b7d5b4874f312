package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// valve lets a story stop something that Muster is waiting for.
type valve struct{ mu sync.RWMutex }

func (v *valve) pause()  { v.mu.Lock() }
func (v *valve) resume() { v.mu.Unlock() }

func (v *valve) pass() {
	v.mu.RLock()
	defer v.mu.RUnlock()
}

func (s *story) valve() *valve {
	v := &valve{}
	// A story that fails may leave it shut. This runs before the clean-up of whatever waits.
	go func() {
		<-s.t.Context().Done()
		v.mu.TryLock()
		v.resume()
	}()
	return v
}

// delayWatch returns a valve on what Muster hears of a resource.
func (s *story) delayWatch(path string) *valve {
	v := s.valve()
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.URL.Path == path && r.URL.Query().Has("watch") {
			w = delayedWriter{w, v}
		}
		apiServer.ServeHTTP(w, r)
	})
	return v
}

type delayedWriter struct {
	http.ResponseWriter
	*valve
}

func (w delayedWriter) Write(data []byte) (int, error) {
	w.pass()
	return w.ResponseWriter.Write(data)
}

func (w delayedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// recordWrites returns a function that lists the paths of Muster's writes, but for its lease.
func (s *story) recordWrites() func() []string {
	var mu sync.Mutex
	var paths []string
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, s.namespace) {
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

// refuseBindings makes the bindings of some pods fail until relent is called.
func (s *story) refuseBindings(pods ...string) (relent func()) {
	relented := make(chan struct{})
	s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		select {
		case <-relented:
		default:
			if slices.ContainsFunc(pods, func(pod string) bool { return strings.HasSuffix(r.URL.Path, "/"+pod+"/binding") }) {
				http.Error(w, "not now", http.StatusBadRequest)
				return
			}
		}
		apiServer.ServeHTTP(w, r)
	})
	return func() { close(relented) }
}

// extender serves a filtering extender, and returns the configuration that names it.
func (s *story) extender(accepts func(pod, node string) bool) string {
	return s.extenderSeeing(func(pod, node string, _ int) bool { return accepts(pod, node) })
}

// extenderSeeing is extender for one that also knows how many nodes it is offered.
func (s *story) extenderSeeing(accepts func(pod, node string, offered int) bool) string {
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
	s.t.Cleanup(server.Close)
	return fmt.Sprintf("extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]\n", server.URL)
}
