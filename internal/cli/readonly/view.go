// Package readonly shows the scheduler's informers as much of a cluster as a user may
// read. They expect to be allowed everything, and would wait for ever on a refused list.
package readonly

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

// Options say what a View shows.
type Options struct {
	// Namespace, unless empty, is read where the whole cluster may not be, or always if Narrow is set.
	Namespace string
	Narrow    bool
	// Follow lets watches through. Without it, informers keep what they first listed.
	Follow bool
	// Imagined objects are shown as if they existed, in the place of any of the same name.
	Imagined map[schema.GroupVersionResource][]*unstructured.Unstructured
}

// Unreadable is a resource that could not be read in full.
type Unreadable struct {
	// Elsewhere is set when only the other namespaces are missing.
	Elsewhere bool
	Err       error
}

// View wraps the transport of API clients. It refuses writes, answers the lists that
// the API server refuses, and can add objects that do not exist. It is safe for concurrent use.
type View struct {
	Options
	// fail is told of an error that leaves nothing to show.
	fail func(error)

	mu         sync.Mutex
	unreadable map[schema.GroupResource]Unreadable
	replaced   sets.Set[types.UID]
}

// New returns a View, which calls fail if the API server is lost.
func New(options Options, fail func(error)) *View {
	return &View{Options: options, fail: fail, unreadable: map[schema.GroupResource]Unreadable{}, replaced: sets.New[types.UID]()}
}

// Required returns a configuration under which a resource that cannot be listed looks empty.
func (v *View) Required(config *rest.Config) *rest.Config { return v.wrap(config, true) }

// Optional returns a configuration that passes on the error of such a list, for clients that cope with it.
func (v *View) Optional(config *rest.Config) *rest.Config { return v.wrap(config, false) }

func (v *View) wrap(config *rest.Config, required bool) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{v, next, required} })
	return config
}

// Unreadable returns the resources that could not be read in full. Those that are not served do not count.
func (v *View) Unreadable() map[schema.GroupResource]Unreadable {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.unreadable)
}

// Replaced reports whether one of Options.Imagined has taken the place of the real object with this UID.
func (v *View) Replaced(uid types.UID) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.replaced.Has(uid)
}

func (v *View) markUnreadable(resource schema.GroupResource, unread Unreadable) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unreadable[resource] = unread
}

type transport struct {
	*View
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
