// Package lens shows the scheduler's informers as much of a cluster as a user may
// read. They expect every right, and would wait for ever on a refused list.
package lens

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
)

// Options say what a Lens shows.
type Options struct {
	// Namespace, unless empty, is read where the whole cluster may not be, or always if Narrow is set.
	Namespace string
	Narrow    bool
	// Follow lets watches through. Without it, the picture stands still.
	Follow bool
	// Imagined objects are shown as if they existed, in the place of any of the same name.
	Imagined map[schema.GroupVersionResource][]*unstructured.Unstructured
}

// Gap is a resource that could not be read in full.
type Gap struct {
	// Elsewhere is set when only the other namespaces are missing.
	Elsewhere bool
	Err       error
}

// Lens is safe for concurrent use. It lets no write through.
type Lens struct {
	Options
	// fail is told of an error that leaves nothing to show.
	fail func(error)

	mu       sync.Mutex
	gaps     map[schema.GroupResource]Gap
	replaced sets.Set[types.UID]
}

// New returns a Lens, which calls fail if the API server is lost.
func New(options Options, fail func(error)) *Lens {
	return &Lens{Options: options, fail: fail, gaps: map[schema.GroupResource]Gap{}, replaced: sets.New[types.UID]()}
}

// Required returns a configuration under which a resource that cannot be listed looks empty.
func (l *Lens) Required(config *rest.Config) *rest.Config { return l.wrap(config, true) }

// Optional is for clients that cope with a missing resource, and are told of one.
func (l *Lens) Optional(config *rest.Config) *rest.Config { return l.wrap(config, false) }

func (l *Lens) wrap(config *rest.Config, required bool) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{l, next, required} })
	return config
}

// Gaps returns what has been refused. A resource that is not served is no gap.
func (l *Lens) Gaps() map[schema.GroupResource]Gap {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.gaps)
}

// Replaced reports whether an imagined object has taken the place of a real one.
func (l *Lens) Replaced(uid types.UID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.replaced.Has(uid)
}

func (l *Lens) note(resource schema.GroupResource, gap Gap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gaps[resource] = gap
}

type transport struct {
	*Lens
	next     http.RoundTripper
	required bool
}

// collection matches the path of a resource in all namespaces, behind any proxy's prefix.
var collection = regexp.MustCompile(`^(.*/(?:api|apis/([^/]+))/(v[^/]+))/([^/]+)$`)

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		return nil, fmt.Errorf("refusing to %s: this program only reads", req.Method)
	}
	match := collection.FindStringSubmatch(req.URL.Path)
	if match == nil {
		return t.next.RoundTrip(req)
	}
	r := request{
		Request:  req.Clone(req.Context()),
		resource: schema.GroupVersionResource{Group: match[2], Version: match[3], Resource: match[4]},
		narrow:   match[1] + "/namespaces/" + t.Namespace + "/" + match[4],
	}
	if r.resource.Resource == "priorityclasses" { // Of all that the sources read, these alone have no namespace.
		r.narrow = req.URL.Path
	}
	serve := t.list
	if req.URL.Query().Get("watch") == "true" {
		serve = t.watch
	}
	resp, err := serve(r)
	if err != nil && !errors.Is(req.Context().Err(), context.Canceled) {
		t.fail(fmt.Errorf("cannot reach the API server at %s: %w", req.URL.Host, err))
	}
	return resp, err
}

// request is a list or a watch of all namespaces, and narrow its path for one.
type request struct {
	*http.Request
	resource schema.GroupVersionResource
	narrow   string
}

func (r request) narrowed() *http.Request {
	req := r.Clone(r.Context())
	req.URL.Path, req.URL.RawPath = r.narrow, ""
	return req
}
